package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Event;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.Halvings;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One rank's streams, events and kernels on one device. Each kind of work has its own stream, so that kinds overlap. */
final class Gpu {
    private static final Logger LOG = LoggerFactory.getLogger(Gpu.class);

    /** The room in which an operand that lies elsewhere waits for its kernel, a part at a time. */
    private static final long OPERAND_BYTES = 4 << 20;

    /** Kernels use wide loads only where all their operands lie alike within a unit of this size. */
    private static final long ALIGNMENT_BYTES = 16;

    private final Context context;
    private final Stream toHost;
    private final Stream toDevice;
    private final Stream withinDevices;
    private final Stream compute;
    private final Kernels kernels;
    private final SharedDevice shared;

    /** Null if the device had no room for it. The device then does without IPC. */
    private final @Nullable KnownPattern pattern;

    private final List<Stream> streams = new ArrayList<>();
    private final List<Event> events = new ArrayList<>();
    private final List<EventCompletion> latestUses = new ArrayList<>();

    /** Indexes of events that are free. Whichever thread sees a completion puts its event back. */
    private final Deque<Integer> idle = new ConcurrentLinkedDeque<>();

    /** Zero until the kernels have been asked for, and where the device has no room. */
    private long operandSpace;

    Gpu(int ordinal) {
        context = new Context(ordinal);
        try {
            kernels = new Kernels(context);
            toHost = newStream();
            toDevice = newStream();
            withinDevices = newStream();
            compute = newStream();
            shared = SharedDevice.hold(Device.cuda(ordinal));
        } catch (CommException e) {
            streams.forEach(Stream::destroy);
            context.close();
            throw e;
        }
        pattern = tryToWritePattern(Device.cuda(ordinal));
    }

    /** It is written now, since later the driver may be blocked behind a stream that waits for a peer. */
    private static @Nullable KnownPattern tryToWritePattern(Device device) {
        try {
            return new KnownPattern(device);
        } catch (CommException full) {
            LOG.debug("{} cannot use CUDA IPC", device, full);
            return null;
        }
    }

    private Stream newStream() {
        streams.add(Stream.create(context));
        return streams.getLast();
    }

    Context context() {
        return context;
    }

    /** See {@link Accelerator#export}. */
    byte[] export(CudaMemory memory) {
        ByteBuffer out = ByteBuffer.allocate(MemoryHandle.BYTES + (pattern == null ? 0 : KnownPattern.OFFER_BYTES));
        MemoryHandle.of(memory).writeTo(out);
        if (pattern != null) {
            pattern.offerWith(memory, out);
        }
        return out.array();
    }

    /** See {@link Accelerator#open}. */
    CudaMemory open(byte[] exported) {
        ByteBuffer in = ByteBuffer.wrap(exported);
        MemoryHandle handle = MemoryHandle.read(in);
        CudaMemory memory = handle.open(context);
        // Memory that this device cannot address is copied through the host, by the driver.
        if (handle.isLocalTo(context) || memory.device().ordinal() != context.ordinal()) {
            return memory;
        }
        try {
            if (pattern == null) {
                throw new CommException(memory.device() + " had no room for the pattern by which a mapping is checked");
            }
            pattern.verifyPeer(in, memory, context, compute, kernels);
            return memory;
        } catch (CommException e) {
            memory.release();
            throw e;
        }
    }

    Pending copy(long from, boolean fromDevice, long to, boolean isToDevice, long bytes) {
        Stream stream = !fromDevice ? toDevice : isToDevice ? withinDevices : toHost;
        stream.copy(from, fromDevice, to, isToDevice, bytes);
        return mark(stream);
    }

    Pending copyFrom(Gpu source, long from, long to, long bytes) {
        withinDevices.copyBetween(from, source.context, to, context, bytes);
        return mark(withinDevices);
    }

    boolean hasKernels() {
        if (operandSpace == 0 && kernels.available()) {
            try {
                operandSpace = context.allocate(OPERAND_BYTES);
            } catch (CommException full) {
                LOG.warn("reductions on cuda:{} pass through the host: {}", context.ordinal(), full.getMessage());
            }
        }
        return operandSpace != 0;
    }

    /** Launches the kernel on no elements, since a driver that loads lazily finishes the job at the first launch. */
    void compile(@Nullable BuiltInOp op, DataType type) {
        if (op == null) {
            kernels.divide(compute, type, operandSpace, 0, 1);
        } else {
            kernels.reduce(compute, op, Halvings.NONE, type, operandSpace, operandSpace, operandSpace, 0);
        }
    }

    Pending reduce(BuiltInOp op, int halvings, DataType type, long left, long right, long into, long bytes) {
        kernels.reduce(compute, op, halvings, type, left, right, into, bytes);
        return mark(compute);
    }

    /**
     * Reduces {@code near}, on this device, with an operand that has to be fetched. Copies and launches share a stream,
     * so one space serves all of them with no wait by the host in between.
     *
     * @param source the device that {@code far} is on, or null for the host
     */
    Pending fetchAndReduce(
            BuiltInOp op,
            int halvings,
            DataType type,
            long near,
            @Nullable Gpu source,
            long far,
            boolean farIsLeft,
            Memory into) {
        if (!hasKernels()) {
            throw new CommException("cuda:" + context.ordinal() + " cannot run the reduction kernels");
        }
        long shift = into.address() % ALIGNMENT_BYTES;
        long fetched = operandSpace + shift;
        long step = shift == 0 ? OPERAND_BYTES : OPERAND_BYTES - ALIGNMENT_BYTES;
        for (long at = 0; at < into.bytes(); at += step) {
            long bytes = Math.min(step, into.bytes() - at);
            if (source == null) {
                compute.copy(far + at, false, fetched, true, bytes);
            } else {
                compute.copyBetween(far + at, source.context, fetched, context, bytes);
            }
            long left = farIsLeft ? fetched : near + at;
            long right = farIsLeft ? near + at : fetched;
            kernels.reduce(compute, op, halvings, type, left, right, into.address() + at, bytes);
        }
        return mark(compute);
    }

    Pending divide(DataType type, long values, long bytes, float divisor) {
        kernels.divide(compute, type, values, bytes, divisor);
        return mark(compute);
    }

    private Pending mark(Stream stream) {
        Integer free = idle.poll();
        int index = free == null ? events.size() : free;
        Event event = free == null ? new Event(context) : events.get(index);
        EventCompletion completion = new EventCompletion(event, () -> idle.push(index));
        if (free == null) {
            events.add(event);
            latestUses.add(completion);
        } else {
            latestUses.set(index, completion);
        }
        event.record(stream);
        return completion;
    }

    void awaitWork() {
        latestUses.forEach(EventCompletion::waitWithoutEnding);
    }

    /** Waits for unfinished work, so that whoever still holds its {@link Pending} never reaches a destroyed event. */
    void close() {
        List<Runnable> steps = new ArrayList<>();
        latestUses.forEach(completion -> steps.add(completion::await));
        streams.forEach(stream -> steps.add(stream::destroy));
        events.forEach(event -> steps.add(event::destroy));
        steps.add(kernels::unload);
        if (operandSpace != 0) {
            steps.add(() -> context.free(operandSpace));
        }
        if (pattern != null) {
            steps.add(pattern::release);
        }
        steps.add(shared::close);
        steps.add(context::close);
        Cleanup.runAll(steps);
    }
}
