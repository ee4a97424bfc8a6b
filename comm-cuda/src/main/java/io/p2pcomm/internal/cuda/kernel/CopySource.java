package io.p2pcomm.internal.cuda.kernel;

import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The PTX of a kernel that does several copies at once, so that one launch reads from all peers.
 *
 * <p>The parameters are {@code shift} and then {@code from, to, bytes} for each copy. Each copy has {@code 1 << shift} blocks,
 * of at least 16 threads. The source may be across a link, so it is always read 16 bytes at a time, but for its edges. The
 * target is on this device, and is written as widely as its alignment then allows.
 */
final class CopySource {
    static final int MAX_COPIES = 8;

    private static final String NAME = "copy_several";

    private static final String TEMPLATE = """
            .version 6.0
            .target sm_50
            .address_size 64

            .visible .entry $NAME(.param .u64 shift$PARAMETERS)
            {
            .reg .pred %p;
            .reg .b32 %shift, %copy, %block, %first, %blockSize, %lane, %byte, %word<4>;
            .reg .b64 %from, %to, %bytes, %thread, %step, %head, %end, %skew, %i, %at;
            ld.param.u64 %i, [shift];
            cvt.u32.u64 %shift, %i;
            mov.u32 %block, %ctaid.x;
            mov.u32 %blockSize, %ntid.x;
            mov.u32 %lane, %tid.x;
            shr.u32 %copy, %block, %shift;
            shl.b32 %first, %copy, %shift;
            sub.u32 %block, %block, %first;
            mul.wide.u32 %thread, %block, %blockSize;
            cvt.u64.u32 %i, %lane;
            add.u64 %thread, %thread, %i;
            mul.wide.u32 %step, %blockSize, 16;
            shl.b64 %step, %step, %shift;
            $CHOOSE
            CHOSEN:
            sub.u64 %head, 16, %from;
            and.b64 %head, %head, 15;
            min.u64 %head, %head, %bytes;
            sub.u64 %end, %bytes, %head;
            and.b64 %end, %end, 15;
            sub.u64 %end, %bytes, %end;
            add.u64 %skew, %to, %head;
            mul.lo.u64 %i, %thread, 16;
            add.u64 %i, %i, %head;
            WIDE:
            setp.ge.u64 %p, %i, %end;
            @%p bra EDGES;
            add.u64 %at, %from, %i;
            ld.global.v4.b32 {%word0, %word1, %word2, %word3}, [%at];
            and.b64 %at, %skew, 15;
            setp.ne.u64 %p, %at, 0;
            @%p bra WORDS;
            add.u64 %at, %to, %i;
            st.global.v4.b32 [%at], {%word0, %word1, %word2, %word3};
            bra NEXT;
            WORDS:
            and.b64 %at, %skew, 3;
            setp.ne.u64 %p, %at, 0;
            add.u64 %at, %to, %i;
            @%p bra BYTES;
            $WORDS
            bra NEXT;
            BYTES:
            $BYTES
            NEXT:
            add.u64 %i, %i, %step;
            bra WIDE;
            EDGES:
            mov.b64 %i, %thread;
            setp.lt.u64 %p, %i, %head;
            $ONE_BYTE
            add.u64 %i, %end, %thread;
            setp.lt.u64 %p, %i, %bytes;
            $ONE_BYTE
            ret;
            }
            """;

    private static final String CHOOSE = """
            ld.param.u64 %from, [from#];
            ld.param.u64 %to, [to#];
            ld.param.u64 %bytes, [bytes#];
            setp.eq.u32 %p, %copy, #;
            @%p bra CHOSEN;
            """;

    private static final String STORE_WORD = """
            st.global.u32 [%at], %word#;
            add.u64 %at, %at, 4;
            """;

    private static final String STORE_BYTE = """
            st.global.u8 [%at], %word#;
            shr.u32 %word#, %word#, 8;
            add.u64 %at, %at, 1;
            """;

    private static final String ONE_BYTE = """
            add.u64 %at, %from, %i;
            @%p ld.global.u8 %byte, [%at];
            add.u64 %at, %to, %i;
            @%p st.global.u8 [%at], %byte;
            """;

    private CopySource() {}

    static KernelSource write() {
        return new KernelSource(
                NAME,
                TEMPLATE.replace("$NAME", NAME)
                        .replace(
                                "$PARAMETERS",
                                numbered(MAX_COPIES, ", .param .u64 from#, .param .u64 to#, .param .u64 bytes#"))
                        .replace("$CHOOSE", numbered(MAX_COPIES, CHOOSE))
                        .replace("$WORDS", numbered(4, STORE_WORD))
                        .replace("$BYTES", numbered(4, STORE_BYTE.repeat(Integer.BYTES)))
                        .replace("$ONE_BYTE", ONE_BYTE));
    }

    private static String numbered(int count, String text) {
        return IntStream.range(0, count)
                .mapToObj(number -> text.replace("#", Integer.toString(number)))
                .collect(Collectors.joining());
    }
}
