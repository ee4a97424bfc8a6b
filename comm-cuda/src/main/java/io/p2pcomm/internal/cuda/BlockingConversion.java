package io.p2pcomm.internal.cuda;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.memory.Memory;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Converts floats on a device by a kernel, with no communicator. Loading a kernel is slow, so they stay loaded for as long as
 * any rank of the process has work on a GPU. Conversions take turns.
 */
final class BlockingConversion {
    private record Loaded(Context context, Kernels kernels) {}

    private static final Map<Device, Loaded> LOADED = new HashMap<>();
    private static final AtomicInteger HOLDERS = new AtomicInteger();

    private BlockingConversion() {}

    static void hold() {
        HOLDERS.incrementAndGet();
    }

    static synchronized void release() {
        if (HOLDERS.decrementAndGet() == 0) {
            List<Runnable> steps = new ArrayList<>();
            LOADED.values().forEach(loaded -> steps.addAll(List.of(loaded.kernels::unload, loaded.context::close)));
            LOADED.clear();
            Cleanup.runAll(steps);
        }
    }

    /** Returns false, having done nothing, if the device runs no kernels. */
    static synchronized boolean run(Memory from, DataType fromType, Memory to, DataType toType) {
        hold();
        try {
            Loaded loaded = LOADED.computeIfAbsent(from.location(), device -> {
                Context context = new Context(device.ordinal());
                return new Loaded(context, new Kernels(context));
            });
            if (!loaded.kernels.available()) {
                return false;
            }
            Stream stream = Stream.create(loaded.context);
            try {
                loaded.kernels.convert(
                        stream, fromType, from.address(), toType, to.address(), from.bytes() / fromType.byteSize());
            } finally {
                stream.destroy();
            }
            return true;
        } finally {
            release();
        }
    }
}
