package io.p2pcomm.internal.transport;

import io.p2pcomm.internal.memory.Memory;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Little-endian 64-bit words in a run of native memory, by their addresses. The ordered accesses need aligned ones. They
 * go through a {@link ByteBuffer}, as a segment's accessors are many times slower to interpret and to compile.
 */
public final class Words {
    private final ByteBuffer run;
    private final long start;

    public Words(long start, long bytes) {
        this.run = Memory.NATIVE.asSlice(start, bytes).asByteBuffer().order(ByteOrder.LITTLE_ENDIAN);
        this.start = start;
    }

    public long get(long address) {
        return run.getLong((int) (address - start));
    }

    public void put(long address, long value) {
        run.putLong((int) (address - start), value);
    }

    public long getAcquire(long address) {
        long value = get(address);
        VarHandle.acquireFence();
        return value;
    }

    public void putRelease(long address, long value) {
        VarHandle.releaseFence();
        put(address, value);
    }

    /** Stores a word that others see before this thread loads or stores anything more. */
    public void putFenced(long address, long value) {
        putRelease(address, value);
        VarHandle.fullFence();
    }
}
