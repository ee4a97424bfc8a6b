package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.device.StreamDriver;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.schedule.Shape;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * One group's calls on streams, from their admission until the streams have passed them. A caller's thread queues all of a
 * call's steps, without the rank's lock; from then on the call needs no more of the driver, and the engine follows it by flags.
 *
 * <p>A driver call can block behind a stream that waits. So each call keeps the device thread busy until it has drained, which
 * keeps the engine away from the driver, and keeps memory from being unmapped or freed under the stream.
 */
public final class StreamChannel {
    private static final long HEALTH_CHECK_MILLIS = 500;

    /** A fault that has ended the context fails every check. Any other error leaves the streams running. */
    private static final int CHECKS_FOR_FAULT = 3;

    private static final long DRAIN_POLL_NANOS = 200_000;

    private final StreamMemory memory;
    private final Planner planner;
    private final int size;
    private final Devices devices;
    private final Messenger messenger;
    private final ProgressLoop loop;
    private final Duration patience;

    /** The calls that are not done, oldest first. This and the next two need the rank's lock. */
    private final ArrayDeque<StreamCall> calls = new ArrayDeque<>();

    private int admitted;
    private boolean ended;
    private volatile boolean cancelled;
    private volatile @Nullable CommException deviceFault;

    /** Only callers' threads use this. */
    private boolean shunsRegistered;

    StreamChannel(StreamMemory memory, StreamServices rank, Planner planner, int size) {
        this.memory = memory;
        this.planner = planner;
        this.size = size;
        this.devices = rank.devices();
        this.messenger = rank.messenger();
        this.loop = rank.loop();
        this.patience = rank.peerTimeout();
    }

    /** Whether this rank can queue a call whose buffers and stream are all on this device. */
    public boolean queuesOn(Device device) {
        return memory.driver != null && memory.driver.device().equals(device);
    }

    /** Chooses a call's path, from what all ranks agree on. */
    public StreamCall prepare(Collective call) {
        Shape shape = new Shape(
                call.operation(),
                call.type().byteSize(),
                call.count(),
                call.root(),
                false,
                false,
                false,
                List.of(),
                List.of());
        long[] blockStarts = switch (call.operation()) {
            case ALLREDUCE -> planner.partStarts(shape);
            case BROADCAST -> new long[] {0, call.count()};
            default ->
                LongStream.rangeClosed(0, size)
                        .map(block -> block * call.count())
                        .toArray();
        };
        DirectPath direct = memory.direct;
        boolean goesDirect =
                direct != null && (call.reduceOp() == null || DirectPath.reducesLike(planner.choose(shape)));
        call.followFlags();
        return new StreamCall(call, direct != null && goesDirect ? direct : memory.staged, blockStarts);
    }

    /**
     * Unmaps the peers' registered memory before the first call; see {@link Messenger#shunRegisteredMemory}. Needs the rank's
     * lock, and no unfinished call that needs the driver. Returns whether it waited, and so may have let go of the lock.
     */
    public boolean awaitUnmapping(BooleanSupplier givenUp) {
        if (shunsRegistered || memory.driver == null) {
            return false;
        }
        shunsRegistered = true;
        messenger.shunRegisteredMemory();
        AtomicBoolean unmapped = new AtomicBoolean();
        devices.queue().run(() -> unmapped.set(true));
        loop.awaitCondition(() -> unmapped.get() || givenUp.getAsBoolean(), Deadlines.NEVER);
        return true;
    }

    /** Needs the rank's lock, and no unfinished call that needs the driver. The call has to be queued, run or abandoned. */
    public void admit(StreamCall call) {
        call.number = ++admitted;
        calls.add(call);
        StreamDriver driver = memory.driver;
        if (driver != null) {
            devices.queue().holdForStream(() -> watchDeviceUntilDrained(driver, call));
        }
    }

    private void watchDeviceUntilDrained(StreamDriver driver, StreamCall call) {
        for (int failedChecks = 0; call.drained.getCount() > 0; ) {
            try {
                if (!call.drained.await(HEALTH_CHECK_MILLIS, TimeUnit.MILLISECONDS)) {
                    driver.requireHealthy();
                    failedChecks = 0;
                }
            } catch (CommException fault) {
                if (++failedChecks >= CHECKS_FOR_FAULT) {
                    deviceFault = fault;
                }
            } catch (InterruptedException _) {
                // The stream uses the memory all the same.
            }
        }
    }

    /** Queues a call's steps. If this throws, the group has to be aborted. */
    public void queue(StreamCall call, long stream) {
        StreamDriver driver = Objects.requireNonNull(memory.driver);
        if (call.op != null && call.path instanceof DirectPath) {
            // Loading a kernel may wait for all that is queued, which must not yet include waits for peers.
            driver.compile(call.op, call.type, size);
        }
        driver.queue(stream, work -> {
            // The last call may be on another stream, even one with the same handle, since handles are reused.
            work.await(memory.passed, call.number - 1);
            call.path.queue(call, work);
            work.set(memory.passed, call.number);
        });
    }

    /** Does a call's steps on this thread. If this throws, the group has to be aborted. */
    public void run(StreamCall call) {
        StreamWork work = new BlockingWork(memory.driver, () -> cancelled);
        work.await(memory.passed, call.number - 1);
        call.path.queue(call, work);
        work.set(memory.passed, call.number);
    }

    /**
     * Marks the end of the steps that were queued before an error, so that they can be seen to drain. The group has been
     * aborted, or the mark would pass for the end of a whole call.
     */
    public void markBrokenOff(StreamCall call, long stream) {
        boolean marked = false;
        try {
            Objects.requireNonNull(memory.driver).queue(stream, work -> {
                work.await(memory.passed, call.number - 1);
                work.set(memory.passed, call.number);
            });
            marked = true;
        } catch (CommException _) {
            // A stream that takes no work has none of this call's.
        } finally {
            call.abandoned = !marked;
        }
    }

    StagedPath staged() {
        return memory.staged;
    }

    StreamCall oldest() {
        return calls.element();
    }

    boolean hasPassed(StreamCall call) {
        return memory.passed.hasReached(call.number);
    }

    void requireHealthy() {
        CommException fault = deviceFault;
        if (fault != null) {
            throw fault;
        }
    }

    /** Lets the oldest call's request succeed. Like the methods below, it needs the rank's lock. */
    void onSucceeded() {
        calls.element().settle();
        calls.remove();
    }

    boolean isDrained() {
        return calls.isEmpty();
    }

    /** Drains the streams, ends the requests, and gives back the memory. Every collective has ended. It can be repeated. */
    void end() {
        if (ended) {
            return;
        }
        cancelled = true;
        if (calls.isEmpty()) {
            ended = true;
            memory.release();
        } else {
            List<StreamCall> left = List.copyOf(calls);
            // A thread of its own, as the streams have to drain even if the engine stops first.
            Thread.ofPlatform().name("p2pcomm-drain").daemon().start(() -> drain(left));
            ended = true;
        }
    }

    private void releaseWaits() {
        memory.staged.releaseWaits();
        if (memory.direct != null) {
            memory.direct.releaseWaits();
        }
    }

    /** It releases the waits again and again, since peers' streams that are still running lower their flags. */
    private void drain(List<StreamCall> left) {
        long deadline = Deadlines.after(patience);
        for (StreamCall call : left) {
            releaseWaits();
            while (!call.abandoned && !hasPassed(call) && deviceFault == null) {
                releaseWaits();
                if (Deadlines.nanosLeft(deadline) <= 0) {
                    // The application's own work holds the stream up. Its caller should hear of the failure all the
                    // same,
                    // and this thread must not wait for the lock, whose holder may be waiting for the drain.
                    Thread.ofVirtual().start(() -> loop.locked(() -> left.forEach(StreamCall::endRequest)));
                    deadline = Deadlines.NEVER;
                }
                LockSupport.parkNanos(DRAIN_POLL_NANOS);
            }
            call.drained.countDown();
        }
        loop.locked(() -> {
            left.forEach(StreamCall::settle);
            calls.clear();
            memory.release();
        });
    }
}
