package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.memory.Buffer;
import java.util.function.BiConsumer;

/**
 * Cuts a buffer of several blocks into pieces that fit a slot. A piece is the same segment of every block.
 *
 * <pre>
 * block    |     0     |     1     |
 * piece    | 0 | 1 | 2 | 0 | 1 | 2 |
 * </pre>
 */
final class Pieces {
    private final long[] starts;
    private final long segment;
    private final long count;

    /**
     * @param starts where each block begins, and where the last ends; their lengths differ by at most one
     * @param segment the most elements that a piece takes of one block
     */
    Pieces(long[] starts, long segment) {
        this.starts = starts;
        this.segment = segment;
        this.count = Math.max(1, Math.ceilDiv(Math.ceilDiv(starts[blocks()], blocks()), segment));
    }

    /** At least one, since ranks have to meet even for an empty buffer. */
    long count() {
        return count;
    }

    int blocks() {
        return starts.length - 1;
    }

    long length(long piece, int block) {
        return Math.min(segment, starts[block + 1] - starts[block] - piece * segment);
    }

    /** The elements of a piece, in all blocks. */
    long length(long piece) {
        return Math.min(segment * blocks(), starts[blocks()] - piece * segment * blocks());
    }

    /** A piece's segment of one block of the whole buffer. */
    Buffer of(Buffer whole, long piece, int block) {
        return whole.slice(starts[block] + piece * segment, length(piece, block));
    }

    /** The same of a buffer that is just that block. */
    Buffer ofShare(Buffer share, long piece) {
        return share.slice(piece * segment, length(piece, 0));
    }

    /** Copies a piece's segments to where they lie end to end. */
    void pack(StreamWork work, Buffer whole, long piece, Buffer packed) {
        forEachRun(whole, piece, packed, work::copy);
    }

    void unpack(StreamWork work, Buffer packed, long piece, Buffer whole) {
        forEachRun(whole, piece, packed, (inWhole, inPacked) -> work.copy(inPacked, inWhole));
    }

    private void forEachRun(Buffer whole, long piece, Buffer packed, BiConsumer<Buffer, Buffer> action) {
        if (count == 1) {
            action.accept(whole, packed.slice(0, whole.count()));
            return;
        }
        long at = 0;
        for (int block = 0; block < blocks(); block++) {
            Buffer run = of(whole, piece, block);
            action.accept(run, packed.slice(at, run.count()));
            at += run.count();
        }
    }
}
