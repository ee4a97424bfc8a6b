package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Event;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;

/** One rank's streams, events and kernels on one device. Each kind of work has its own stream, so that kinds overlap. */
final class Gpu {
    private final Context context;
    private final Stream toHost;
    private final Stream toDevice;
    private final Stream withinDevices;
    private final Stream compute;
    private final Kernels kernels;
    private final List<Stream> streams = new ArrayList<>();
    private final List<Event> events = new ArrayList<>();
    private final List<EventCompletion> latestUses = new ArrayList<>();

    /** Indexes of events that are free. Whichever thread sees a completion puts its event back. */
    private final Deque<Integer> idle = new ConcurrentLinkedDeque<>();

    Gpu(int ordinal) {
        context = new Context(ordinal);
        try {
            kernels = new Kernels(context);
            toHost = newStream();
            toDevice = newStream();
            withinDevices = newStream();
            compute = newStream();
        } catch (CommException e) {
            streams.forEach(Stream::destroy);
            context.close();
            throw e;
        }
    }

    private Stream newStream() {
        streams.add(Stream.create(context));
        return streams.getLast();
    }

    Context context() {
        return context;
    }

    Pending copy(long from, boolean fromDevice, long to, boolean isToDevice, long bytes) {
        Stream stream = !fromDevice ? toDevice : isToDevice ? withinDevices : toHost;
        stream.copy(from, fromDevice, to, isToDevice, bytes);
        return mark(stream);
    }

    boolean hasKernels() {
        return kernels.available();
    }

    Pending reduce(BuiltInOp op, DataType type, long left, long right, long into, long bytes) {
        kernels.reduce(compute, op, type, left, right, into, bytes);
        return mark(compute);
    }

    Pending divide(DataType type, long values, long bytes, int divisor) {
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

    /** Waits for unfinished work, so that whoever still holds its {@link Pending} never reaches a destroyed event. */
    void close() {
        List<Runnable> steps = new ArrayList<>();
        latestUses.forEach(completion -> steps.add(completion::await));
        streams.forEach(stream -> steps.add(stream::destroy));
        events.forEach(event -> steps.add(event::destroy));
        steps.add(kernels::unload);
        steps.add(context::close);
        Cleanup.runAll(steps);
    }
}
