package io.p2pcomm.internal.engine;

import io.p2pcomm.Received;
import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.GroupRegistry;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.Progress;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.message.staging.Devices;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Takes a caller's thread into the engine with a call, and out again. Whatever is thrown on the way, either the call has had
 * no effect, or the rank is aborted and the call has ended. These methods take the rank's lock.
 */
final class CallGate {
    private final ProgressLoop loop;
    private final Progress progress;
    private final GroupRegistry groups;
    private final ArenaGuard guard;
    private final Devices devices;
    private final Executor callbacks;

    CallGate(
            ProgressLoop loop,
            Progress progress,
            GroupRegistry groups,
            ArenaGuard guard,
            Devices devices,
            Executor callbacks) {
        this.loop = loop;
        this.progress = progress;
        this.groups = groups;
        this.guard = guard;
        this.devices = devices;
        this.callbacks = callbacks;
    }

    /** Does a call on this thread. */
    @NotInlined
    void run(Group group, GroupCall call) {
        enter(group, call, true);
        try {
            try {
                groups.issue(group, call);
                await(group, call);
            } catch (RuntimeException | Error thrown) {
                contain(group, call, thrown);
            }
            throwIfFailed(group, call);
        } finally {
            loop.leave();
        }
    }

    /** Does a send and a receive on this thread, both at once. It returns when both have ended. */
    void exchange(Group group, Message send, Message receive) {
        loop.refuseReentry();
        try {
            receive.markProducers();
            enter(group, send, true);
        } catch (RuntimeException | Error refused) {
            receive.abandonProducers();
            throw refused;
        }
        try {
            admitBeside(send, receive);
            try {
                groups.issueBoth(group, receive, send);
                await(group, send);
                if (send.failure() != null) {
                    group.tryCancel(receive, "its send failed");
                }
                await(group, receive);
            } catch (RuntimeException | Error thrown) {
                contain(group, send, thrown);
            }
            throwIfFailed(group, send);
            throwIfFailed(group, receive);
        } finally {
            loop.leave();
        }
    }

    private void admitBeside(GroupCall admitted, GroupCall call) {
        try {
            admit(call, true);
        } catch (RuntimeException | Error refused) {
            admitted.abandonProducers();
            call.abandonProducers();
            throw refused;
        }
    }

    private void await(Group group, GroupCall call) {
        if (!call.isDone() && loop.await(call, Deadlines.NEVER) == WaitOutcome.INTERRUPTED) {
            group.onInterrupt(call);
        }
    }

    private static void throwIfFailed(Group group, GroupCall call) {
        Failure failure = call.failure();
        if (failure != null) {
            throw group.exceptionFor(failure, call.title());
        }
    }

    /** Starts a call. The result is worked out once it has succeeded, on a thread of the caller's. */
    @NotInlined
    <T extends @Nullable Object> Request<T> start(Group group, GroupCall call, Supplier<T> result) {
        enter(group, call, false);
        try {
            Request<T> request = new AsyncRequest<>(group, call, call, result, loop, callbacks);
            try {
                groups.issue(group, call);
                if (!call.isDone()) {
                    progress.turn();
                }
            } catch (RuntimeException | Error thrown) {
                contain(group, call, thrown);
            }
            return request;
        } finally {
            loop.leave();
        }
    }

    /** See {@link GroupHandle#sendAtOnce}. */
    @NotInlined
    boolean sendAtOnce(Group group, Buffer buffer, int peer, long tag, boolean blocking) {
        loop.enterFromOutside();
        try {
            group.requireUsable();
            guard.watch(buffer, blocking);
            try {
                return group.shortMessages().send(buffer, peer, tag);
            } catch (RuntimeException | Error thrown) {
                throw abortFor(group, thrown, Verb.SEND);
            }
        } finally {
            loop.leave();
        }
    }

    /** See {@link GroupHandle#receiveAtOnce}. */
    @Nullable
    @NotInlined
    Received receiveAtOnce(Group group, Buffer buffer, int peer, long tag) {
        loop.enterFromOutside();
        try {
            group.requireUsable();
            guard.watch(buffer, true);
            try {
                return group.shortMessages().receive(buffer, peer, tag);
            } catch (RuntimeException | Error thrown) {
                throw abortFor(group, thrown, Verb.RECV);
            }
        } finally {
            loop.leave();
        }
    }

    private RuntimeException abortFor(Group group, Throwable thrown, Verb verb) {
        loop.contain(thrown);
        return group.exceptionFor(Objects.requireNonNull(group.failure()), verb.label());
    }

    /** Works out a finished call's result. If an error loses it, the caller is out of step with its peers. */
    <T extends @Nullable Object> T resultOf(Supplier<T> result) {
        try {
            return result.get();
        } catch (Error lost) {
            loop.enter();
            try {
                loop.contain(lost);
            } finally {
                loop.leave();
            }
            throw lost;
        }
    }

    /** Takes the lock and makes the call ready. If this throws, it has done neither. */
    private void enter(Group group, GroupCall call, boolean blocking) {
        loop.refuseReentry();
        boolean entered = false;
        try {
            call.markProducers();
            loop.enter();
            entered = true;
            group.requireUsable();
            admit(call, blocking);
        } catch (RuntimeException | Error refused) {
            try {
                call.abandonProducers();
            } finally {
                if (entered) {
                    loop.leave();
                }
            }
            throw refused;
        }
    }

    private void admit(GroupCall call, boolean blocking) {
        if (call.isOnDevice()) {
            requireGpu();
            call.watchProducers(devices.queue());
        }
        guard.watch(call, blocking);
        call.reset(blocking);
    }

    void requireGpu() {
        if (!devices.isPresent()) {
            throw new IllegalArgumentException(
                    "a buffer is on a GPU, but this rank is in CPU-only mode: " + devices.description());
        }
    }

    /** The abort ends the call, unless the error came before the call was in its queue. */
    private void contain(Group group, GroupCall call, Throwable thrown) {
        loop.contain(thrown);
        if (!call.isDone()) {
            call.abandonProducers();
            throw group.exceptionFor(Objects.requireNonNull(group.failure()), call.title());
        }
    }
}
