package io.p2pcomm.internal.engine;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.Progress;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import io.p2pcomm.internal.engine.stream.StreamCall;
import io.p2pcomm.internal.engine.stream.StreamChannel;
import io.p2pcomm.internal.engine.stream.StreamRunner;
import io.p2pcomm.internal.engine.stream.StreamServices;
import io.p2pcomm.internal.engine.stream.StreamSetup;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.CustomOp;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Takes a caller's thread through a call that is ordered on a stream. It holds the rank's lock only to give the call its
 * place, since the driver may block it. A refused call has had no effect; any later failure is the request's.
 */
final class StreamGate {
    private final StreamServices rank;
    private final ProgressLoop loop;
    private final Devices devices;
    private final Progress progress;
    private final Communicator communicator;
    private final CallLedger ledger;
    private final ArenaGuard guard;
    private final Executor callbacks;

    StreamGate(Engine engine, Communicator communicator) {
        this.rank = engine.streams;
        this.loop = engine.loop;
        this.devices = engine.devices;
        this.progress = engine.progress;
        this.communicator = communicator;
        this.ledger = engine.ledger;
        this.guard = engine.guard;
        this.callbacks = engine.callbacks;
    }

    Request<@Nullable Void> start(Group group, Collective call, long stream) {
        loop.refuseReentry();
        loop.locked(group::requireUsable);
        Device result = Objects.requireNonNull(call.receiveBuffer()).device();
        Device input = call.sendBuffer() == null ? result : call.sendBuffer().device();
        Device device = result.isCuda() ? result : input;
        if (device.isCuda()) {
            communicator.requireGpu();
            if (call.reduceOp() instanceof CustomOp) {
                throw new IllegalArgumentException(
                        "a call on a stream cannot reduce device memory with the caller's own operator, which runs on the host");
            }
        }
        boolean allOnDevice = devices.isPresent()
                && devices.accelerator().inspectStream(stream, streamsDevice(device))
                && input.equals(result)
                && isContiguous(call.sendBuffer())
                && isContiguous(call.receiveBuffer());
        StreamRunner runner = group.streams();
        runner.callers().lock();
        try {
            awaitOrdinaryCalls();
            return startInOrder(group, call.onStream(), stream, device, allOnDevice);
        } finally {
            runner.callers().unlock();
        }
    }

    private static boolean isContiguous(@Nullable Buffer buffer) {
        return buffer == null || buffer.parts() == null;
    }

    private Device streamsDevice(Device buffers) {
        return buffers.isCuda() ? buffers : devices.accelerator().device();
    }

    private void awaitOrdinaryCalls() {
        try {
            ledger.deviceCalls().awaitCollectives(rank.sharesProcess());
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            throw new CommAbortedException(
                    "an interrupt ended the wait for earlier collectives; this one was not begun");
        }
    }

    private Request<@Nullable Void> startInOrder(
            Group group, Collective call, long stream, Device device, boolean allOnDevice) {
        try {
            // With the caller's own operator, every rank has host buffers.
            StreamChannel channel = call.reduceOp() instanceof CustomOp ? null : channelOf(group, device);
            boolean queues = channel != null && allOnDevice && channel.queuesOn(device);
            if (!queues && devices.isPresent()) {
                abortingOnError(group, () -> devices.accelerator().awaitStream(stream, streamsDevice(device)));
            }
            if (channel != null) {
                return followFlags(group, channel, call, queues ? OptionalLong.of(stream) : OptionalLong.empty());
            }
            communicator.run(call);
            return FinishedRequest.SUCCEEDED;
        } catch (CommException failure) {
            return new FinishedRequest(failure);
        }
    }

    private @Nullable StreamChannel channelOf(Group group, Device device) {
        if (!group.streams().isSetUp()) {
            StreamSetup.GroupAccess access = new StreamSetup.GroupAccess() {
                @Override
                public void run(Collective call) {
                    communicator.run(call);
                }

                @Override
                public void requireUsable() {
                    group.requireUsable();
                }

                @Override
                public boolean hasFailed() {
                    return group.failure() != null;
                }
            };
            abortingOnError(group, () -> new StreamSetup(rank, access, group.members(), group.streams()).run(device));
        }
        return group.streams().channel();
    }

    /** With no stream, this thread does the call's steps, and waits for its end. */
    private Request<@Nullable Void> followFlags(
            Group group, StreamChannel channel, Collective collective, OptionalLong stream) {
        StreamCall call = channel.prepare(collective);
        Request<@Nullable Void> request;
        while ((request = admit(group, channel, collective, call, stream.isEmpty())) == null) {
            awaitOrdinaryCalls();
        }
        if (!call.isAbandoned()) {
            giveOutSteps(group, channel, call, stream);
        }
        if (stream.isEmpty()) {
            loop.locked(() -> {
                if (!call.isDone() && loop.await(call, Deadlines.NEVER) == WaitOutcome.INTERRUPTED) {
                    loop.guarded(() -> group.onInterrupt(collective));
                }
            });
        }
        return request;
    }

    /** Returns null to be tried again, as another thread may have begun an ordinary call on a device. */
    private @Nullable Request<@Nullable Void> admit(
            Group group, StreamChannel channel, Collective collective, StreamCall call, boolean blocking) {
        loop.enter();
        try {
            // A peer that recalls its slots has said why just before, and that news must not be left waiting.
            loop.guarded(progress::turn);
            group.requireUsable();
            if (ledger.anyOnDevice() || channel.awaitUnmapping(() -> group.failure() != null)) {
                return null;
            }
            guard.watch(collective, blocking);
            collective.reset(false);
            Request<@Nullable Void> request =
                    new AsyncRequest<@Nullable Void>(group, collective, call, () -> null, loop, callbacks);
            boolean goesOn = false;
            try {
                loop.guarded(() -> {
                    channel.admit(call);
                    group.issue(collective);
                });
                group.requireUsable();
                // A rank that left without making this call may have taken its slots along. The call fails in its turn.
                goesOn = !group.lacksMemberFor(collective);
            } finally {
                if (!goesOn) {
                    call.abandon();
                }
            }
            return request;
        } finally {
            loop.leave();
        }
    }

    private void giveOutSteps(Group group, StreamChannel channel, StreamCall call, OptionalLong stream) {
        try {
            if (stream.isPresent()) {
                channel.queue(call, stream.getAsLong());
            } else {
                channel.run(call);
            }
        } catch (RuntimeException | Error thrown) {
            abort(group, thrown);
            if (stream.isPresent()) {
                channel.markBrokenOff(call, stream.getAsLong());
            } else {
                call.abandon();
            }
        }
    }

    /** For work after which this rank would be out of step with its peers. */
    private void abortingOnError(Group group, Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | Error thrown) {
            abort(group, thrown);
            throw thrown;
        }
    }

    private void abort(Group group, Throwable thrown) {
        loop.locked(() -> loop.guarded(() -> {
            // An abort would keep this rank out of a shrink, which somebody else's failure is no reason for.
            if (group.failure() == null) {
                group.abort(thrown);
            }
        }));
    }
}
