package io.p2pcomm.internal.memory;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * Words in native memory, of 64 bits unless said otherwise, by their addresses. Every word that ranks share is reached through this class.
 *
 * <p>A flag is written with release and read with acquire, so whoever sees it also sees what was written before it. Those
 * words have to be aligned. The plain ones are little-endian, as they also make the headers of frames between hosts.
 */
public final class Words {
    private static final VarHandle PLAIN =
            ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN).varHandle();
    private static final VarHandle FLAG =
            ValueLayout.JAVA_LONG.withOrder(ByteOrder.LITTLE_ENDIAN).varHandle();
    private static final VarHandle COUNTER = ValueLayout.JAVA_INT.varHandle();

    private Words() {}

    public static long get(long address) {
        return (long) PLAIN.get(Memory.NATIVE, address);
    }

    public static void put(long address, long value) {
        PLAIN.set(Memory.NATIVE, address, value);
    }

    public static long getAcquire(long address) {
        return (long) FLAG.getAcquire(Memory.NATIVE, address);
    }

    public static void putRelease(long address, long value) {
        FLAG.setRelease(Memory.NATIVE, address, value);
    }

    /** Loads a 32-bit counter, such as a GPU writes. The segment refuses once its memory has been freed. */
    public static int getAcquire(MemorySegment counter) {
        return (int) COUNTER.getAcquire(counter, 0L);
    }

    public static void putRelease(MemorySegment counter, int value) {
        COUNTER.setRelease(counter, 0L, value);
    }

    /**
     * Lets others see this thread's stores before it loads anything more. A rank needs this between posting work and asking
     * whether a peer sleeps. Otherwise each of the two could miss the other's store, and the peer would sleep on its work.
     */
    public static void fenceStores() {
        VarHandle.fullFence();
    }

    /** Stores a word that others see before this thread loads or stores anything more. */
    public static void putFenced(long address, long value) {
        putRelease(address, value);
        VarHandle.fullFence();
    }

    /** Loads a word after all that this thread has loaded so far, to check that those bytes were still valid. */
    public static long getAfterReads(long address) {
        VarHandle.acquireFence();
        return getAcquire(address);
    }
}
