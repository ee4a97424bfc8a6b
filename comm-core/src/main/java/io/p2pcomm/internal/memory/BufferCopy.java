package io.p2pcomm.internal.memory;

import java.lang.foreign.Arena;
import java.util.Iterator;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;

/** Copies or converts between two of a caller's buffers, on any devices and with no communicator. It blocks. */
final class BufferCopy {
    /** In elements, for a conversion that passes through the host. */
    private static final long DETOUR_COUNT = 1 << 18;

    private BufferCopy() {}

    /** @param afterProducers whether to wait for the buffers' streams */
    static void copy(Buffer from, Buffer to, boolean afterProducers) {
        from.requireOpen("source");
        to.requireWritable("destination");
        if (to.type() != from.type() || to.count() != from.count()) {
            throw new IllegalArgumentException("cannot copy " + from + " to " + to + ": type and count must be equal");
        }
        if (from.memory().isConcatenation() || to.memory().isConcatenation()) {
            requireApart(from, to);
            inPairs(from, to, (source, target) -> copy(source, target, afterProducers));
            return;
        }
        DeviceMemory device =
                from.memory().isDevice() ? from.memory().device() : to.memory().device();
        if (device == null) {
            to.lifetime().copyFrom(from.lifetime());
        } else if (from.memory().overlaps(to.memory())) {
            throw new IllegalArgumentException("cannot copy between overlapping device buffers");
        } else if (from.count() > 0) {
            byDevice(from, to, afterProducers, () -> device.copy(from.memory(), to.memory()));
        }
    }

    static void convert(Buffer from, Buffer to) {
        from.requireOpen("source");
        to.requireWritable("destination");
        if (!from.type().isFloatingPoint() || !to.type().isFloatingPoint() || to.count() != from.count()) {
            throw new IllegalArgumentException(
                    "cannot convert " + from + " to " + to + ": both must be of float types, and equally long");
        }
        if (from.type() == to.type()) {
            copy(from, to, true);
            return;
        }
        requireApart(from, to);
        FloatConversion onHost = new FloatConversion(from.type(), to.type());
        inPairs(from, to, (source, target) -> {
            if (!source.memory().isDevice() && !target.memory().isDevice()) {
                onHost.convert(source.lifetime(), target.lifetime());
            } else if (!convertByKernel(source, target)) {
                convertThroughHost(source, target, onHost);
            }
        });
    }

    private static boolean convertByKernel(Buffer from, Buffer to) {
        DeviceMemory device = from.memory().device();
        AtomicBoolean done = new AtomicBoolean();
        if (device != null && from.device().equals(to.device())) {
            byDevice(
                    from, to, true, () -> done.set(device.convert(from.memory(), from.type(), to.memory(), to.type())));
        }
        return done.get();
    }

    private static void convertThroughHost(Buffer from, Buffer to, FloatConversion onHost) {
        long room = Math.min(from.count(), DETOUR_COUNT);
        try (Arena arena = Arena.ofConfined()) {
            Buffer before = Buffer.wrap(arena.allocate(room * from.type().byteSize()), from.type());
            Buffer after = Buffer.wrap(arena.allocate(room * to.type().byteSize()), to.type());
            for (long done = 0; done < from.count(); done += room) {
                long length = Math.min(room, from.count() - done);
                copy(from.slice(done, length), before.slice(0, length), true);
                onHost.convert(before.slice(0, length).lifetime(), after.lifetime());
                copy(after.slice(0, length), to.slice(done, length), true);
            }
        }
    }

    private static void requireApart(Buffer from, Buffer to) {
        if (from.memory().overlaps(to.memory())) {
            throw new IllegalArgumentException("the source and the destination overlap");
        }
    }

    /** Cuts both wherever a part of either ends. */
    private static void inPairs(Buffer from, Buffer to, BiConsumer<Buffer, Buffer> work) {
        Iterator<Buffer> targets = to.contiguousParts().iterator();
        Buffer target = null;
        long filled = 0;
        for (Buffer source : from.contiguousParts()) {
            long taken = 0;
            while (taken < source.count()) {
                if (target == null || filled == target.count()) {
                    target = targets.next();
                    filled = 0;
                }
                long length = Math.min(source.count() - taken, target.count() - filled);
                work.accept(source.slice(taken, length), target.slice(filled, length));
                taken += length;
                filled += length;
            }
        }
    }

    /** The driver reaches both buffers by raw address, so neither may be freed before it has finished. */
    private static void byDevice(Buffer from, Buffer to, boolean afterProducers, Runnable work) {
        from.beginCopy("source");
        try {
            to.beginCopy("destination");
            try {
                ArenaHold.during(from.lifetime(), to.lifetime(), () -> {
                    if (afterProducers) {
                        awaitProducer(from);
                        awaitProducer(to);
                    }
                    work.run();
                });
            } finally {
                to.endCopy();
            }
        } finally {
            from.endCopy();
        }
    }

    private static void awaitProducer(Buffer buffer) {
        DeviceMemory device = buffer.memory().device();
        if (device != null) {
            device.producerWork().await();
        }
    }
}
