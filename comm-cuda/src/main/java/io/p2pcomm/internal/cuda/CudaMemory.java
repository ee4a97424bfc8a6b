package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Event;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;
import java.util.function.ToLongFunction;

/** A run of bytes within one device allocation. What it owns, it keeps alive by a hold of its own on the context. */
public final class CudaMemory implements DeviceMemory {
    /** An IPC handle shares whole blocks of this size, so anything smaller would expose its neighbours. */
    private static final long ALLOCATION_UNIT_BYTES = 2 << 20;

    private static final long NO_PRODUCER = -1;

    enum Origin {
        ALLOCATED,
        /** Another process's, through CUDA IPC. */
        MAPPED,
        /** The caller's, or another rank's of this process. */
        BORROWED,
        /** The caller's, of a kind that CUDA IPC cannot share. */
        UNEXPORTABLE
    }

    private final Origin origin;
    private final Device device;
    private final long base;
    private final long offset;
    private final long bytes;
    private final List<Runnable> releases = new CopyOnWriteArrayList<>();
    private final AtomicBoolean released = new AtomicBoolean();
    private volatile long producerStream;

    private CudaMemory(
            Origin origin, Device device, long base, long offset, long bytes, long stream, Runnable release) {
        this.origin = origin;
        this.device = device;
        this.base = base;
        this.offset = offset;
        this.bytes = bytes;
        this.producerStream = stream;
        releases.add(release);
    }

    static CudaMemory allocate(Device device, long bytes) {
        long rounded = Math.ceilDiv(Math.max(bytes, 1), ALLOCATION_UNIT_BYTES) * ALLOCATION_UNIT_BYTES;
        Context context = new Context(device.ordinal());
        return owning(Origin.ALLOCATED, context, it -> it.allocate(rounded), context::free, 0, bytes);
    }

    static CudaMemory map(int ordinal, byte[] ipcHandle, long offset, long bytes) {
        Context context = new Context(ordinal);
        return owning(Origin.MAPPED, context, it -> it.map(ipcHandle), context::unmap, offset, bytes);
    }

    private static CudaMemory owning(
            Origin origin, Context context, ToLongFunction<Context> take, LongConsumer give, long offset, long bytes) {
        try {
            long base = take.applyAsLong(context);
            Runnable release = () -> Cleanup.runAll(List.of(() -> give.accept(base), context::close));
            return new CudaMemory(origin, Device.cuda(context.ordinal()), base, offset, bytes, NO_PRODUCER, release);
        } catch (CommException e) {
            context.close();
            throw e;
        }
    }

    /** Memory of another rank in this process, which offers it only once it has been produced, as a device sees it. */
    static CudaMemory ofPeer(Device device, long base, long offset, long bytes) {
        return new CudaMemory(Origin.BORROWED, device, base, offset, bytes, NO_PRODUCER, () -> {});
    }

    static CudaMemory ofCaller(Device device, long base, long offset, long bytes, long stream, boolean exportable) {
        Origin origin = exportable ? Origin.BORROWED : Origin.UNEXPORTABLE;
        return new CudaMemory(origin, device, base, offset, bytes, stream, () -> {});
    }

    @Override
    public Device device() {
        return device;
    }

    @Override
    public long address() {
        return base + offset;
    }

    @Override
    public long bytes() {
        return bytes;
    }

    /** Where the allocation around this memory begins. */
    long base() {
        return base;
    }

    public boolean isExportable() {
        return origin == Origin.ALLOCATED || origin == Origin.BORROWED;
    }

    /** Until the caller has the address of allocated memory, nothing of theirs can be writing to it. */
    public void exposeToCaller() {
        if (producerStream == NO_PRODUCER) {
            producerStream = Stream.DEFAULT;
        }
    }

    @Override
    public Pending producerWork() {
        long stream = producerStream;
        if (stream == NO_PRODUCER) {
            return Pending.DONE;
        }
        Context context = new Context(device.ordinal());
        try {
            Event event = context.whileCurrent(() -> recordOn(Stream.existing(context, stream), context));
            return new EventCompletion(event, () -> Cleanup.runAll(List.of(event::destroy, context::close)));
        } catch (RuntimeException | Error e) {
            context.close();
            throw e;
        }
    }

    private Event recordOn(Stream stream, Context context) {
        stream.refuseIfCaptured();
        Event event = new Event(context);
        try {
            event.record(stream);
            return event;
        } catch (CommException e) {
            event.destroy();
            throw new CommException(
                    "cannot wait for the buffer's stream, which has to be on " + device + ": " + e.getMessage(), e);
        }
    }

    @Override
    public void copy(Memory from, Memory to) {
        BlockingCopy.run(device, from, to);
    }

    @Override
    public boolean convert(Memory from, DataType fromType, Memory to, DataType toType) {
        try (SharedDevice shared = SharedDevice.hold(device)) {
            return shared.convert(from, fromType, to, toType);
        }
    }

    /** Has something else let go of when this memory is. */
    void alsoRelease(Runnable step) {
        releases.add(step);
    }

    @Override
    public void release() {
        if (released.compareAndSet(false, true)) {
            Cleanup.runAll(releases);
        }
    }
}
