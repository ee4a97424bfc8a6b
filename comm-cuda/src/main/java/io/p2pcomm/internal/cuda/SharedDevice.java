package io.p2pcomm.internal.cuda;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.memory.Memory;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.function.Consumer;

/**
 * The streams and kernels for copies and conversions, which have no communicator. Making a stream takes longer than a short
 * copy, and loading a kernel far longer, so they are kept for as long as any rank of the process uses the device. Thread-safe.
 */
final class SharedDevice implements AutoCloseable {
    /** Its monitor also guards each one's {@link #holds}. */
    private static final Map<Device, SharedDevice> HELD = new HashMap<>();

    private final Device device;
    private final Context context;
    private final Kernels kernels;
    private final Deque<Stream> idleStreams = new ConcurrentLinkedDeque<>();
    private int holds;

    private SharedDevice(Device device) {
        this.device = device;
        this.context = new Context(device.ordinal());
        this.kernels = new Kernels(context);
    }

    /** Each hold is closed once. */
    static SharedDevice hold(Device device) {
        synchronized (HELD) {
            SharedDevice shared = HELD.computeIfAbsent(device, SharedDevice::new);
            shared.holds++;
            return shared;
        }
    }

    /** Lends a stream that nothing else uses, and waits for what was queued. A default stream would wait for the caller's work. */
    void runOnStream(Consumer<Stream> work) {
        Stream idle = idleStreams.poll();
        Stream stream = idle != null ? idle : Stream.create(context);
        try {
            work.accept(stream);
        } finally {
            try {
                stream.await();
            } finally {
                idleStreams.push(stream);
            }
        }
    }

    /** Returns false, having done nothing, if the device runs no kernels. Conversions take turns. */
    synchronized boolean convert(Memory from, DataType fromType, Memory to, DataType toType) {
        if (!kernels.available()) {
            return false;
        }
        long count = from.bytes() / fromType.byteSize();
        runOnStream(stream -> kernels.convert(stream, fromType, from.address(), toType, to.address(), count));
        return true;
    }

    @Override
    public void close() {
        synchronized (HELD) {
            if (--holds > 0) {
                return;
            }
            HELD.remove(device);
        }
        List<Runnable> steps = new ArrayList<>();
        idleStreams.forEach(stream -> steps.add(stream::destroy));
        steps.add(kernels::unload);
        steps.add(context::close);
        Cleanup.runAll(steps);
    }
}
