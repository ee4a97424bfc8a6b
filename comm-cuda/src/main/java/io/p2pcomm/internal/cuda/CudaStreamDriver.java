package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.device.StreamDriver;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/** Queues copies, kernels and stream memory operations. It has kernels of its own, as it runs on callers' threads. */
final class CudaStreamDriver implements StreamDriver {
    private static final long WIDE_LOAD_BYTES = 16;

    private final Device device;
    private final Context context;
    private final Kernels kernels;
    private final Stream own;

    /** For each pinned range, by its start on the host, its start as the device sees it. */
    private final NavigableMap<Long, Long> pinned = new TreeMap<>();

    private final Set<List<Object>> compiled = new HashSet<>();

    /** In the order in which to do them. */
    private final Deque<Runnable> cleanups = new ArrayDeque<>();

    CudaStreamDriver(Device device) {
        this.device = device;
        this.context = new Context(device.ordinal());
        cleanups.push(context::close);
        try {
            this.kernels = new Kernels(context);
            cleanups.push(kernels::unload);
            if (!kernels.available()) {
                throw new CommException(device + " cannot run the reduction kernels");
            }
            this.own = Stream.create(context);
            cleanups.push(own::destroy);
        } catch (CommException e) {
            close();
            throw e;
        }
    }

    @Override
    public Device device() {
        return device;
    }

    @Override
    public void pin(Memory host) {
        context.pin(host.address(), host.bytes());
        cleanups.push(() -> context.unpin(host.address()));
        pinned.put(host.address(), context.addressOnDevice(host.address()));
    }

    @Override
    public void tryFlag(Flag flag) {
        run(work -> {
            work.set(flag, 0);
            work.await(flag, 0);
        });
    }

    /** Launches on no elements, since a driver that loads lazily finishes the job at the first launch. */
    @Override
    public void compile(BuiltInOp op, DataType type, int inputs, int divisor) {
        if (compiled.add(List.of(op, type, inputs, divisor))) {
            kernels.reduce(own, op, type, new long[inputs], WIDE_LOAD_BYTES, 0, divisor);
        }
    }

    @Override
    public void queue(long stream, Consumer<StreamWork> steps) {
        context.whileCurrent(() -> steps.accept(new QueuedWork(Stream.existing(context, stream))));
    }

    @Override
    public void run(Consumer<StreamWork> steps) {
        steps.accept(new QueuedWork(own));
        own.await();
    }

    @Override
    public void requireHealthy() {
        // Any call reports such a fault. Unlike a query of a stream, this one cannot spoil the application's graph
        // capture.
        var _ = context.freeBytes();
    }

    @Override
    public void close() {
        Cleanup.runAll(List.copyOf(cleanups));
    }

    private final class QueuedWork implements StreamWork {
        private final Stream stream;

        QueuedWork(Stream stream) {
            this.stream = stream;
        }

        @Override
        public void copy(Buffer from, Buffer to) {
            Memory source = from.memory();
            Memory target = to.memory();
            if (source.bytes() > 0) {
                stream.copy(source.address(), source.isDevice(), target.address(), target.isDevice(), source.bytes());
            }
        }

        @Override
        public boolean reducesIn(Buffer buffer) {
            return buffer.memory().address() % WIDE_LOAD_BYTES == 0;
        }

        @Override
        public void reduce(BuiltInOp op, List<Buffer> inputs, Buffer into, int divisor) {
            if (into.count() > 0) {
                long[] addresses = inputs.stream()
                        .mapToLong(input -> input.memory().address())
                        .toArray();
                kernels.reduce(
                        stream,
                        op,
                        into.type(),
                        addresses,
                        into.memory().address(),
                        into.memory().bytes(),
                        divisor);
            }
        }

        @Override
        public void set(Flag flag, int value) {
            stream.write(onDevice(flag), value);
        }

        @Override
        public void await(Flag flag, int value) {
            stream.holdUntil(onDevice(flag), value);
        }

        private long onDevice(Flag flag) {
            Map.Entry<Long, Long> range = pinned.floorEntry(flag.address());
            return range.getValue() + flag.address() - range.getKey();
        }
    }
}
