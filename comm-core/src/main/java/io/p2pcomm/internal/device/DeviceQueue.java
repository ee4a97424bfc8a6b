package io.p2pcomm.internal.device;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A rank's {@link Accelerator} for code that holds the rank's lock: no method but {@link #close} waits. Warm copies and
 * launches are made on the spot. Whatever can block goes to the {@link DeviceThread}: taking a context, compiling a
 * kernel, allocating, freeing, mapping, pinning, and copies of host memory that is not pinned. Calls reach the driver in
 * the order in which they are made here.
 */
public final class DeviceQueue implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(DeviceQueue.class);

    /** A reservation takes no more than one part in this many of what is free, and leaves the rest to the application. */
    private static final int FREE_MEMORY_PARTS = 4;

    /** The library's own device memory, and the handle by which peers can map it. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    public record Exportable(DeviceMemory memory, byte[] handle) {}

    /** The operator is null for a division. */
    private record KernelKey(Device device, @Nullable BuiltInOp op, DataType type) {}

    private record FollowUp(CompletableFuture<?> call, Runnable action) {}

    private final Accelerator accelerator;
    private final ArrayDeque<FollowUp> followUps = new ArrayDeque<>();
    private final DeviceThread thread;
    private final BitSet usedDevices = new BitSet();
    private final Set<KernelKey> usedKernels = new HashSet<>();
    private final Map<Device, CompletableFuture<Boolean>> kernelSupport = new HashMap<>();

    /** The end of each pinned range, by its start. The device thread writes it, so it is read only while that is idle. */
    private final NavigableMap<Long, Long> pinned = new TreeMap<>();

    /** Takes over the accelerator. {@code wakeProgress} is called, without the lock, when the device thread runs dry. */
    public DeviceQueue(Accelerator accelerator, Runnable wakeProgress) {
        this.accelerator = accelerator;
        this.thread = new DeviceThread(wakeProgress);
    }

    /**
     * Sets what is done, again and again, while the holder of the rank's lock waits for the driver. It runs on that thread
     * or on the device thread, and has the rank's state to itself either way.
     */
    public void keepAliveBy(Runnable heartbeats) {
        thread.keepAliveBy(heartbeats);
    }

    /** Whether a poll has found a device still at work since this was last asked. */
    public boolean takeFoundBusy() {
        return thread.takeFoundBusy();
    }

    /** Returns the result of a call that is done, or throws what it threw. */
    public static <T> T resultOf(CompletableFuture<T> call) {
        return DeviceThread.resultOf(call);
    }

    /**
     * Runs an action under the rank's lock once a call of this queue has ended, well or badly: at once if it has, and
     * otherwise from {@link #runFollowUps} or {@link #close}.
     */
    public void whenDone(CompletableFuture<?> call, Runnable action) {
        if (call.isDone()) {
            action.run();
        } else {
            followUps.add(new FollowUp(call, action));
        }
    }

    /** Like {@link #whenDone}, for a call that has a result; if it fails, nothing is done. */
    public <T> void whenSucceeded(CompletableFuture<T> call, Consumer<T> action) {
        whenDone(call, () -> {
            if (call.state() == Future.State.SUCCESS) {
                action.accept(call.resultNow());
            }
        });
    }

    public boolean hasFollowUps() {
        return !followUps.isEmpty();
    }

    /** Returns how many were due. */
    public int runFollowUps() {
        int ran = 0;
        for (; !followUps.isEmpty() && followUps.element().call.isDone(); ran++) {
            followUps.remove().action.run();
        }
        return ran;
    }

    /** Makes the work of a caller's stream safe to poll under the lock. */
    public Pending watch(Pending producerWork) {
        return producerWork.equals(Pending.DONE) ? producerWork : thread.watch(producerWork);
    }

    /** See {@link Accelerator#copy}. */
    public Pending copy(Memory from, long fromOffset, Memory to, long toOffset, long bytes) {
        if (from.isConcatenation() || to.isConcatenation()) {
            Memory source = from.slice(fromOffset, bytes);
            return PiecewiseWork.start(
                    source, source, to.slice(toOffset, bytes), (run, _, into) -> copy(run, 0, into, 0, run.bytes()));
        }
        use(from.location());
        use(to.location());
        return thread.start(
                !isQuick(from) || !isQuick(to), () -> accelerator.copy(from, fromOffset, to, toOffset, bytes));
    }

    /** Finds out, once, whether {@link #reduce} and {@link #divide} work on the device. */
    public CompletableFuture<Boolean> hasKernels(Device device) {
        return kernelSupport.computeIfAbsent(device, _ -> thread.call(() -> accelerator.hasKernels(device)));
    }

    /** See {@link Accelerator#reduce}. */
    public Pending reduce(BuiltInOp op, int halvings, DataType type, Memory left, Memory right, Memory into) {
        use(left.location());
        use(right.location());
        compile(into.location(), op, type);
        return thread.start(
                !isQuick(left) || !isQuick(right), () -> accelerator.reduce(op, halvings, type, left, right, into));
    }

    /** See {@link Accelerator#divide}. */
    public Pending divide(DataType type, Memory values, float divisor) {
        compile(values.location(), null, type);
        return thread.start(false, () -> accelerator.divide(type, values, divisor));
    }

    /** It is a call of its own, so that work which is given up meanwhile need not wait for it. */
    private void compile(Device device, @Nullable BuiltInOp op, DataType type) {
        if (usedKernels.add(new KernelKey(device, op, type))) {
            run(() -> accelerator.compile(device, op, type));
        }
    }

    /** Pins host memory, through a device that is about to copy it. Copies can be started straight away. */
    public void pin(Memory host, Device device) {
        use(device);
        run(() -> {
            if (accelerator.pin(host)) {
                pinned.put(host.address(), host.address() + host.bytes());
            }
        });
    }

    /** Waits for the work so far, like all that gives memory back. It has to stay mapped until the result is done. */
    public CompletableFuture<?> unpin(Memory host) {
        return afterWork(() -> {
            pinned.remove(host.address());
            accelerator.unpin(host);
        });
    }

    /** Allocates memory for a caller. */
    public CompletableFuture<Exportable> allocate(Device device, long bytes) {
        return thread.call(() -> exportable(accelerator.allocate(device, bytes)));
    }

    /** Releases memory that was allocated or exported, and that no work uses any more. */
    public void free(DeviceMemory memory) {
        if (thread.isClosed()) {
            freeWithoutRank(memory);
        } else {
            run(memory::release);
        }
    }

    /** As {@link #free}, for memory that has outlived its rank. It needs no lock. */
    public static void freeWithoutRank(DeviceMemory memory) {
        DeviceThread.runBehindStreams(() -> runOrLog(memory::release));
    }

    /** See {@link DeviceThread#holdForStream}. */
    public void holdForStream(Runnable awaitDrained) {
        thread.holdForStream(awaitDrained);
    }

    /**
     * Allocates memory for the library's own use, halving {@code most} until it is modest beside what is free. The call
     * fails if that is less than {@code least}.
     */
    public CompletableFuture<Exportable> reserve(Device device, long least, long most) {
        return thread.call(() -> {
            long free = accelerator.freeBytes(device);
            long bytes = most;
            while (bytes > free / FREE_MEMORY_PARTS) {
                bytes /= 2;
            }
            if (bytes < least) {
                throw new CommException(device + " has only " + (free >> 20) + " MiB free, which is too little to take "
                        + (least >> 10) + " KiB from");
            }
            return exportable(accelerator.allocate(device, bytes));
        });
    }

    /** See {@link Accelerator#open}. */
    public CompletableFuture<DeviceMemory> open(byte[] handle, Device reader) {
        return thread.call(() -> accelerator.open(handle, reader));
    }

    /** Closes what {@link #open} has opened, if it did. */
    public CompletableFuture<?> unmap(CompletableFuture<DeviceMemory> mapping) {
        return afterWork(() -> {
            if (mapping.state() == Future.State.SUCCESS) {
                mapping.resultNow().release();
            }
        });
    }

    private CompletableFuture<?> afterWork(Runnable call) {
        run(accelerator::awaitWork);
        return submit(call);
    }

    /** Makes a call that may block on the device thread, after all that has been asked for so far. */
    @SuppressWarnings("FutureReturnValueIgnored") // See runOrLog.
    public void run(Runnable call) {
        submit(call);
    }

    private CompletableFuture<?> submit(Runnable call) {
        return thread.call(() -> {
            runOrLog(call);
            return true;
        });
    }

    /** For calls that give something back to the driver. A failure is only logged: whoever needs the device next is told. */
    private static void runOrLog(Runnable call) {
        try {
            call.run();
        } catch (CommException e) {
            LOG.debug("a driver call that nothing waits for has failed", e);
        }
    }

    private Exportable exportable(DeviceMemory memory) {
        return new Exportable(memory, accelerator.export(memory));
    }

    /** Has the context taken by the device thread. If that fails, so does the work behind it, with the reason. */
    private void use(Device device) {
        if (device.isCuda() && !usedDevices.get(device.ordinal())) {
            usedDevices.set(device.ordinal());
            run(() -> accelerator.start(device));
        }
    }

    /** Whether the driver can copy this memory without blocking. */
    private boolean isQuick(Memory memory) {
        if (memory.isDevice()) {
            return true;
        }
        Map.Entry<Long, Long> range = thread.isIdle() ? pinned.floorEntry(memory.address()) : null;
        return range != null && memory.address() + memory.bytes() <= range.getValue();
    }

    /** Waits for all calls and all work, and closes the accelerator. {@link #free} still works afterwards. */
    @Override
    public void close() {
        try (accelerator) {
            thread.close();
            runFollowUps();
        }
    }
}
