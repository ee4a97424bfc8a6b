package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Locale;

/** Where the timed buffers come from. */
public enum MemoryKind {
    /** {@link P2PComm#allocate}, on the host or on a GPU. */
    ALLOCATED,
    /** The program's own memory off the heap. */
    PLAIN,
    /** Java arrays. */
    HEAP;

    private static final int PAGE_BYTES = 4096;

    CommBuffer allocate(P2PComm comm, DataType type, long count, Device device, Arena arena) {
        long bytes = count * type.byteSize();
        try {
            return switch (this) {
                case ALLOCATED -> comm.allocate(type, count, device);
                case PLAIN -> CommBuffer.of(arena.allocate(bytes, PAGE_BYTES), type);
                case HEAP -> {
                    long[] array = new long[Math.clamp(Math.ceilDiv(bytes, Long.BYTES), 0, Integer.MAX_VALUE)];
                    yield CommBuffer.of(MemorySegment.ofArray(array).asSlice(0, bytes), type);
                }
            };
        } catch (OutOfMemoryError e) {
            String advice = this == HEAP ? "lower -e, or raise -J-Xmx" : "lower -e";
            throw new IllegalArgumentException("there is no " + this + " memory for " + bytes + " bytes; " + advice, e);
        }
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
