package io.p2pcomm.internal.engine;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the host memory of closed results for later ones. New pages fault at their first use, and closing a shared arena
 * has to stop every thread of the JVM in turn, so a new block for each result would cost more than its collective.
 *
 * <p>A result that the caller gives to another call is not kept. Its arena is really closed, since that is what fails a
 * call which is still using it. Thread-safe; results may outlive the pool and the engine.
 */
final class ResultPool {
    private static final int MAX_SPARE_BLOCKS = 8;
    private static final long MAX_SPARE_BYTES = 256 << 20;
    private static final long SMALLEST_BLOCK_BYTES = 256;

    /** A result that the caller keeps must not hold on to a far larger block. */
    private static final int MAX_OVERSIZE = 4;

    /** The scopes of the open results that no call has been given. It is static, as that call may be another job's. */
    private static final Set<MemorySegment.Scope> REUSABLE = ConcurrentHashMap.newKeySet();

    /** The most recently used is the last. */
    private final List<Buffer> spares = new ArrayList<>();

    private long spareBytes;
    private boolean closed;

    /** Notes that a call uses memory of this scope, which need not be a result's. */
    static void excludeFromReuse(MemorySegment.Scope scope) {
        REUSABLE.remove(scope);
    }

    /** Frees the block of a result that the caller never got. */
    static void free(Buffer block) {
        REUSABLE.remove(block.lifetime().scope());
        block.close();
    }

    /** The size of a new block: up to a quarter more than is needed, so that it also fits somewhat larger results. */
    static long blockBytesFor(long bytes) {
        if (bytes > MAX_SPARE_BYTES) {
            return bytes;
        }
        long step = Math.max(SMALLEST_BLOCK_BYTES, Long.highestOneBit(bytes) / 4);
        return Math.max(1, Math.ceilDiv(bytes, step)) * step;
    }

    /** Takes out a spare block that suits a result of this size, if there is one. */
    synchronized @Nullable Buffer take(long bytes) {
        long largest = MAX_OVERSIZE * blockBytesFor(bytes);
        for (int i = spares.size() - 1; i >= 0; i--) {
            long size = spares.get(i).memory().bytes();
            if (size >= bytes && size <= largest) {
                spareBytes -= size;
                return spares.remove(i);
            }
        }
        return null;
    }

    /** Returns the start of a block as a result, whose closing brings the block here. */
    Buffer resultIn(Buffer block, DataType type, long bytes) {
        MemorySegment.Scope scope = block.lifetime().scope();
        REUSABLE.add(scope);
        return block.lend(type, bytes, () -> {
            Buffer unwanted = REUSABLE.remove(scope) ? keep(block) : block;
            for (; unwanted != null; unwanted = takeSurplus()) {
                unwanted.close();
            }
        });
    }

    /** Returns a block that has to be freed, if any. The caller does that outside this monitor, as it is slow. */
    private synchronized @Nullable Buffer keep(Buffer block) {
        if (block.memory().bytes() > MAX_SPARE_BYTES) {
            return block;
        }
        spares.add(block);
        spareBytes += block.memory().bytes();
        return takeSurplus();
    }

    private synchronized @Nullable Buffer takeSurplus() {
        if (spares.isEmpty() || (!closed && spares.size() <= MAX_SPARE_BLOCKS && spareBytes <= MAX_SPARE_BYTES)) {
            return null;
        }
        Buffer oldest = spares.removeFirst();
        spareBytes -= oldest.memory().bytes();
        return oldest;
    }

    /** Frees the spare blocks, and from now on each result's as it is closed. */
    synchronized void close() {
        closed = true;
        for (Buffer spare = takeSurplus(); spare != null; spare = takeSurplus()) {
            spare.close();
        }
    }
}
