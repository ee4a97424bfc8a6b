package io.p2pcomm.internal.transport;

import static io.p2pcomm.internal.memory.Memory.NATIVE;

import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/** Little-endian 64-bit words at native addresses. The ordered accesses need aligned ones. */
public final class Words {
    private static final ValueLayout.OfLong PLAIN = ValueLayout.JAVA_LONG_UNALIGNED.withOrder(ByteOrder.LITTLE_ENDIAN);
    private static final VarHandle ORDERED =
            ValueLayout.JAVA_LONG.withOrder(ByteOrder.LITTLE_ENDIAN).varHandle();

    private Words() {}

    public static long get(long address) {
        return NATIVE.get(PLAIN, address);
    }

    public static void put(long address, long value) {
        NATIVE.set(PLAIN, address, value);
    }

    public static long getAcquire(long address) {
        return (long) ORDERED.getAcquire(NATIVE, address);
    }

    public static void putRelease(long address, long value) {
        ORDERED.setRelease(NATIVE, address, value);
    }

    public static long swap(long address, long value) {
        return (long) ORDERED.getAndSet(NATIVE, address, value);
    }
}
