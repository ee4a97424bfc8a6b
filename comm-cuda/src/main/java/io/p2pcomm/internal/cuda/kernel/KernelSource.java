package io.p2pcomm.internal.cuda.kernel;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.Locale;

/**
 * The PTX of one kernel: two grid-stride loops, in 64-bit byte offsets, around the {@link Arithmetic} of one element.
 *
 * <pre>
 *   | head: by elements | wide: by 16 bytes | tail: by elements |      narrow = head + tail
 * </pre>
 *
 * The parameters are {@code left, right, into, head, wide, narrow}; a division takes its divisor for {@code right}.
 */
record KernelSource(String name, String ptx) {
    static final int WIDE_BYTES = 16;

    /** PTX 6.0 came with CUDA 9, and sm_50 is the oldest architecture that CUDA 12 runs on. */
    private static final String TEMPLATE = """
            .version 6.0
            .target sm_50
            .address_size 64

            .visible .entry $NAME(.param .u64 p0, .param .u64 p1, .param .u64 p2,
                                  .param .u64 p3, .param .u64 p4, .param .u64 p5)
            {
            .reg .pred %p;
            .reg .b16 %h;
            .reg .b32 %block, %blockSize, %blocks, %lane, %divisor;
            .reg .b64 %left, %right, %into, %head, %wide, %narrow, %thread, %threads, %i, %step, %offset, %at;
            .reg .b$BITS %a, %b, %r, %x, %y, %z, %a<4>, %b<4>;
            ld.param.u64 %left, [p0];
            ld.param.u64 %right, [p1];
            ld.param.u64 %into, [p2];
            ld.param.u64 %head, [p3];
            ld.param.u64 %wide, [p4];
            ld.param.u64 %narrow, [p5];
            mov.u32 %block, %ctaid.x;
            mov.u32 %blockSize, %ntid.x;
            mov.u32 %blocks, %nctaid.x;
            mov.u32 %lane, %tid.x;
            mul.wide.u32 %threads, %blocks, %blockSize;
            mul.wide.u32 %thread, %block, %blockSize;
            cvt.u64.u32 %i, %lane;
            add.u64 %thread, %thread, %i;
            $PREPARE
            mul.lo.u64 %i, %thread, 16;
            mul.lo.u64 %step, %threads, 16;
            WIDE:
            setp.ge.u64 %p, %i, %wide;
            @%p bra EDGES;
            add.u64 %offset, %head, %i;
            $WIDE
            add.u64 %i, %i, %step;
            bra WIDE;
            EDGES:
            mul.lo.u64 %i, %thread, $SIZE;
            mul.lo.u64 %step, %threads, $SIZE;
            NARROW:
            setp.ge.u64 %p, %i, %narrow;
            @%p bra DONE;
            mov.b64 %offset, %i;
            setp.ge.u64 %p, %i, %head;
            @%p add.u64 %offset, %i, %wide;
            $NARROW
            add.u64 %i, %i, %step;
            bra NARROW;
            DONE:
            ret;
            }
            """;

    static KernelSource reduction(BuiltInOp op, DataType type) {
        return write(op.name(), type, "", true, Arithmetic.combine(op, type));
    }

    static KernelSource division(DataType type) {
        return write("divide", type, Arithmetic.loadDivisor(type), false, Arithmetic.divide(type));
    }

    private static KernelSource write(String verb, DataType type, String prepare, boolean binary, String element) {
        String name = (verb + "_" + type).toLowerCase(Locale.ROOT);
        return new KernelSource(
                name,
                TEMPLATE.replace("$NAME", name)
                        .replace("$BITS", Integer.toString(Arithmetic.registerBits(type)))
                        .replace("$SIZE", Integer.toString(type.byteSize()))
                        .replace("$PREPARE", prepare)
                        .replace("$WIDE", wide(type, binary, element))
                        .replace("$NARROW", narrow(type, binary, element)));
    }

    private static String narrow(DataType type, boolean binary, String element) {
        String form = "." + Arithmetic.signedness(type) + 8 * type.byteSize();
        return load("%left", form, "%a") + (binary ? load("%right", form, "%b") : "") + element + store(form, "%r");
    }

    /** Each result takes the place of its left operand in the words {@code %a0} and up. */
    private static String wide(DataType type, boolean binary, String element) {
        int wordBits = Arithmetic.registerBits(type);
        String form = wordBits == 64 ? ".v2.b64" : ".v4.b32";
        String words = wordBits == 64 ? "{%a0, %a1}" : "{%a0, %a1, %a2, %a3}";
        StringBuilder ptx = new StringBuilder(load("%left", form, words));
        if (binary) {
            ptx.append(load("%right", form, words.replace('a', 'b')));
        }
        for (int bit = 0; bit < 8 * WIDE_BYTES; bit += 8 * type.byteSize()) {
            ptx.append(extract(type, "%a", bit));
            if (binary) {
                ptx.append(extract(type, "%b", bit));
            }
            ptx.append(element).append(insert(type, bit));
        }
        return ptx.append(store(form, words)).toString();
    }

    private static String extract(DataType type, String operand, int bit) {
        int wordBits = Arithmetic.registerBits(type);
        String word = operand + bit / wordBits;
        return type.byteSize() >= 4
                ? "mov.b" + wordBits + " " + operand + ", " + word + ";\n"
                : "bfe." + Arithmetic.signedness(type) + "32 " + operand + ", " + word + field(type, bit);
    }

    private static String insert(DataType type, int bit) {
        int wordBits = Arithmetic.registerBits(type);
        String word = "%a" + bit / wordBits;
        return type.byteSize() >= 4
                ? "mov.b" + wordBits + " " + word + ", %r;\n"
                : "bfi.b32 " + word + ", %r, " + word + field(type, bit);
    }

    private static String field(DataType type, int bit) {
        return ", " + bit % 32 + ", " + 8 * type.byteSize() + ";\n";
    }

    private static String load(String base, String form, String registers) {
        return "add.u64 %at, " + base + ", %offset;\nld.global" + form + " " + registers + ", [%at];\n";
    }

    private static String store(String form, String registers) {
        return "add.u64 %at, %into, %offset;\nst.global" + form + " [%at], " + registers + ";\n";
    }
}
