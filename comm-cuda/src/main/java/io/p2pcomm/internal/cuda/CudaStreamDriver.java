package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.FlagBatch;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.device.StreamDriver;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.ArrayDeque;
import java.util.ArrayList;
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
            // Loads the kernel now, while no stream waits for a peer.
            kernels.copy(own, List.of(new Kernels.RawCopy(0, 0, 0)));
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
    public void compile(BuiltInOp op, DataType type, int inputs) {
        if (compiled.add(List.of(op, type, inputs))) {
            kernels.reduce(own, op, type, new long[inputs], WIDE_LOAD_BYTES, 0);
        }
    }

    @Override
    public void queue(long stream, Consumer<StreamWork> steps) {
        queue(Stream.existing(context, stream), steps);
    }

    private void queue(Stream stream, Consumer<StreamWork> steps) {
        context.whileCurrent(() -> {
            QueuedWork work = new QueuedWork(stream);
            steps.accept(work);
            work.flags.flush();
            return work;
        });
    }

    @Override
    public void run(Consumer<StreamWork> steps) {
        queue(own, steps);
        own.await();
    }

    @Override
    public void requireHealthy() {
        // Any call reports such a fault, and this one needs no stream.
        var _ = context.freeBytes();
    }

    @Override
    public void close() {
        Cleanup.runAll(List.copyOf(cleanups));
    }

    /** Steps on flags are held back until other work follows, so that a run of them is one driver call. */
    private final class QueuedWork implements StreamWork {
        private final Stream stream;
        private final FlagBatch flags;

        QueuedWork(Stream stream) {
            this.stream = stream;
            this.flags = new FlagBatch(stream);
        }

        @Override
        public void copy(Buffer from, Buffer to) {
            Memory source = from.memory();
            Memory target = to.memory();
            if (source.bytes() > 0) {
                flags.flush();
                stream.copy(source.address(), source.isDevice(), target.address(), target.isDevice(), source.bytes());
            }
        }

        @Override
        public void copyTogether(List<DeviceCopy> copies) {
            if (copies.size() <= 1) {
                StreamWork.super.copyTogether(copies);
                return;
            }
            List<Kernels.RawCopy> addressed = new ArrayList<>(copies.size());
            for (DeviceCopy copy : copies) {
                Memory source = copy.from().memory();
                addressed.add(
                        new Kernels.RawCopy(source.address(), copy.to().memory().address(), source.bytes()));
            }
            flags.flush();
            kernels.copy(stream, addressed);
        }

        @Override
        public boolean reducesIn(Buffer buffer) {
            return buffer.memory().address() % WIDE_LOAD_BYTES == 0;
        }

        @Override
        public void reduce(BuiltInOp op, List<Buffer> inputs, Buffer into) {
            if (into.count() > 0) {
                flags.flush();
                long[] addresses = inputs.stream()
                        .mapToLong(input -> input.memory().address())
                        .toArray();
                kernels.reduce(
                        stream,
                        op,
                        into.type(),
                        addresses,
                        into.memory().address(),
                        into.memory().bytes());
            }
        }

        @Override
        public void set(Flag flag, int value) {
            flags.write(onDevice(flag), value);
        }

        @Override
        public void await(Flag flag, int value) {
            flags.holdUntil(onDevice(flag), value);
        }

        private long onDevice(Flag flag) {
            Map.Entry<Long, Long> range = pinned.floorEntry(flag.address());
            return range.getValue() + flag.address() - range.getKey();
        }
    }
}
