package io.p2pcomm.internal.cuda.kernel;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.Locale;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The PTX of one kernel: two grid-stride loops, in 64-bit element indexes, around the code for one element.
 *
 * <pre>
 *   | head: by elements | wide: by 16 bytes | tail: by elements |      narrow = head + tail
 * </pre>
 *
 * The parameters are {@code into, head, wide, narrow}, the inputs, and the constants of an average.
 * A thread loads from all inputs before
 * it stores, so that the loads overlap and {@code into} may be one of the inputs.
 */
record KernelSource(String name, String ptx) {
    static final int WIDE_BYTES = 16;

    /** PTX 6.0 came with CUDA 9, and sm_50 is the oldest architecture that CUDA 12 runs on. */
    private static final String TEMPLATE = """
            .version 6.0
            .target sm_50
            .address_size 64

            .visible .entry $NAME(.param .u64 into, .param .u64 head, .param .u64 wide, .param .u64 narrow$PARAMETERS)
            {
            .reg .pred %p;
            .reg .b16 %h;
            .reg .b32 %block, %blockSize, %blocks, %lane, %single;
            .reg .b64 %into, %head, %wide, %narrow, %input<$COUNT>;
            .reg .b64 %thread, %threads, %i, %step, %index, %offset, %at, %double, %other;
            .reg .b$FROM_BITS %a, %b, %x, %y, %z, %constant<$CONSTANTS>, %in<$WORDS>;
            .reg .b$TO_BITS %r, %out<4>;
            ld.param.u64 %into, [into];
            ld.param.u64 %head, [head];
            ld.param.u64 %wide, [wide];
            ld.param.u64 %narrow, [narrow];
            mov.u32 %block, %ctaid.x;
            mov.u32 %blockSize, %ntid.x;
            mov.u32 %blocks, %nctaid.x;
            mov.u32 %lane, %tid.x;
            mul.wide.u32 %threads, %blocks, %blockSize;
            mul.wide.u32 %thread, %block, %blockSize;
            cvt.u64.u32 %i, %lane;
            add.u64 %thread, %thread, %i;
            $PREPARE
            mul.lo.u64 %i, %thread, $LANES;
            mul.lo.u64 %step, %threads, $LANES;
            WIDE:
            setp.ge.u64 %p, %i, %wide;
            @%p bra EDGES;
            add.u64 %index, %head, %i;
            $WIDE
            add.u64 %i, %i, %step;
            bra WIDE;
            EDGES:
            mov.b64 %i, %thread;
            NARROW:
            setp.ge.u64 %p, %i, %narrow;
            @%p bra DONE;
            mov.b64 %index, %i;
            setp.ge.u64 %p, %i, %head;
            @%p add.u64 %index, %i, %wide;
            $NARROW
            add.u64 %i, %i, %threads;
            bra NARROW;
            DONE:
            ret;
            }
            """;

    /** How many elements a thread takes at once: 16 bytes of the wider type. */
    static int lanes(DataType from, DataType to) {
        return WIDE_BYTES / Math.max(from.byteSize(), to.byteSize());
    }

    /**
     * Combines the inputs from left to right, rounding after each as the host does, and then perhaps divides. The
     * constants are two factors for each step of AVG, and then the divisor.
     */
    static KernelSource reduction(BuiltInOp op, DataType type, int inputs, boolean divides) {
        int factors = op == BuiltInOp.AVG ? 2 * (inputs - 1) : 0;
        IntFunction<String> combine = step -> op == BuiltInOp.AVG
                ? Arithmetic.average(type, "%constant" + 2 * step, "%constant" + (2 * step + 1))
                : Arithmetic.combine(op, type);
        String resultBecomesLeft = "mov.b" + Arithmetic.registerBits(type) + " %a, %r;\n";
        Element element = operands -> {
            StringBuilder ptx = new StringBuilder(operands.fetch(0, "%r"));
            for (int input = 1; input < inputs; input++) {
                ptx.append(resultBecomesLeft)
                        .append(operands.fetch(input, "%b"))
                        .append(combine.apply(input - 1));
            }
            return divides ? ptx + resultBecomesLeft + Arithmetic.divide(type, "%constant" + factors) : ptx.toString();
        };
        String name = op + "_" + inputs + "_" + type + (divides ? "_divided" : "");
        return write(name, type, type, inputs, factors + (divides ? 1 : 0), element);
    }

    static KernelSource conversion(DataType from, DataType to) {
        String convert = Conversion.between(from, to);
        return write("convert_" + from + "_" + to, from, to, 1, 0, operands -> operands.fetch(0, "%a") + convert);
    }

    /** The code that leaves one element's result in {@code %r}. */
    private interface Element {
        String compute(KernelOperands operands);
    }

    /** The code that puts one input's element in a register. */
    private interface KernelOperands {
        String fetch(int input, String register);
    }

    private static KernelSource write(
            String title, DataType from, DataType to, int inputs, int constants, Element element) {
        String name = title.toLowerCase(Locale.ROOT);
        int lanes = lanes(from, to);
        return new KernelSource(
                name,
                TEMPLATE.replace("$NAME", name)
                        .replace(
                                "$PARAMETERS",
                                each(inputs, i -> ", .param .u64 input" + i)
                                        + each(constants, i -> ", .param .u64 constant" + i))
                        .replace("$CONSTANTS", Integer.toString(Math.max(1, constants)))
                        .replace("$COUNT", Integer.toString(inputs))
                        .replace("$WORDS", Integer.toString(4 * inputs))
                        .replace("$FROM_BITS", Integer.toString(Arithmetic.registerBits(from)))
                        .replace("$TO_BITS", Integer.toString(Arithmetic.registerBits(to)))
                        .replace("$LANES", Integer.toString(lanes))
                        .replace(
                                "$PREPARE",
                                each(inputs, i -> "ld.param.u64 %input" + i + ", [input" + i + "];\n")
                                        + each(
                                                constants,
                                                i -> Arithmetic.loadFloat(from, "%constant" + i, "constant" + i)))
                        .replace("$WIDE", step(from, to, inputs, lanes, element))
                        .replace("$NARROW", step(from, to, inputs, 1, element)));
    }

    /** One turn of a loop, for {@code lanes} elements from {@code %index}. */
    private static String step(DataType from, DataType to, int inputs, int lanes, Element element) {
        IntFunction<PtxWords> in = input -> new PtxWords(from, lanes, "%in", 4 * input);
        PtxWords out = new PtxWords(to, lanes, "%out", 0);
        return offset(from)
                + each(inputs, input -> in.apply(input).load("%input" + input))
                + each(
                        lanes,
                        lane -> element.compute(
                                        (input, register) -> in.apply(input).extract(lane, register))
                                + out.insert(lane))
                + offset(to)
                + out.store();
    }

    private static String offset(DataType type) {
        return "mul.lo.u64 %offset, %index, " + type.byteSize() + ";\n";
    }

    private static String each(int count, IntFunction<String> text) {
        return IntStream.range(0, count).mapToObj(text).collect(Collectors.joining());
    }

    /** Consecutive registers that hold {@code lanes} elements as they lie in memory. */
    private record PtxWords(DataType type, int lanes, String prefix, int first) {
        String load(String base) {
            return "add.u64 %at, " + base + ", %offset;\nld.global" + form() + " " + registers() + ", [%at];\n";
        }

        String store() {
            return "add.u64 %at, %into, %offset;\nst.global" + form() + " [%at], " + registers() + ";\n";
        }

        String extract(int lane, String register) {
            return type.byteSize() >= 4
                    ? "mov.b" + bits() + " " + register + ", " + word(lane) + ";\n"
                    : "bfe." + Arithmetic.signedness(type) + "32 " + register + ", " + word(lane) + field(lane);
        }

        /** The first element of a word may fill all of it, since the later ones overwrite their parts. */
        String insert(int lane) {
            return bit(lane) % bits() == 0
                    ? "mov.b" + bits() + " " + word(lane) + ", %r;\n"
                    : "bfi.b32 " + word(lane) + ", %r, " + word(lane) + field(lane);
        }

        private int count() {
            return Math.ceilDiv(bit(lanes), bits());
        }

        private String form() {
            return count() == 1 ? ".u" + bit(lanes) : ".v" + count() + ".b" + bits();
        }

        private String registers() {
            String all = each(count(), i -> ", " + prefix + (first + i)).substring(2);
            return count() == 1 ? all : "{" + all + "}";
        }

        private String word(int lane) {
            return prefix + (first + bit(lane) / bits());
        }

        private String field(int lane) {
            return ", " + bit(lane) % 32 + ", " + bit(1) + ";\n";
        }

        private int bit(int lane) {
            return 8 * type.byteSize() * lane;
        }

        private int bits() {
            return Arithmetic.registerBits(type);
        }
    }
}
