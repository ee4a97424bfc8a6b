package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.status.RankStatus;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What is known of one rank.
 *
 * @param status null if it did not answer
 * @param pid 0 if unknown
 * @param asked false for a rank of another host, if no rank on this one has passed the question on
 * @param fate why the job has given it up, if so
 */
record RankView(int rank, @Nullable RankStatus status, long pid, boolean stopped, boolean asked, String fate) {
    /** A call that is younger is part of a job that is running. */
    private static final long NOTABLE_MILLIS = 100;

    private static final long STILL_MILLIS = 2000;

    enum State {
        /** One of its threads is in a call that has lasted. */
        WAITING,
        /** Its calls are ending, or it has only just begun to wait. */
        RUNNING,
        /** It waits in the library for no call, as in a shutdown. */
        INSIDE,
        OUTSIDE,
        STOPPED,
        SILENT,
        UNASKED,
        GONE
    }

    State state() {
        if (status == null) {
            return stopped ? State.STOPPED : !asked ? State.UNASKED : fate.isEmpty() ? State.SILENT : State.GONE;
        }
        if (status.inside() && call() != null) {
            return State.WAITING;
        }
        boolean inYoungCall = status.inside() && status.calls().stream().anyMatch(call -> !call.background());
        if (inYoungCall || status.idleMillis() < NOTABLE_MILLIS) {
            return State.RUNNING;
        }
        return status.inside() ? State.INSIDE : State.OUTSIDE;
    }

    /** The call that holds it up, or would if it were awaited. */
    RankStatus.@Nullable OpenCall call() {
        return status == null
                ? null
                : status.calls().stream()
                        .filter(call -> call.millis() >= NOTABLE_MILLIS && !call.background())
                        // A thread may listen for a message all the time that the others work.
                        .filter(call -> call.collective() || status.idleMillis() >= NOTABLE_MILLIS)
                        .findFirst()
                        .orElse(null);
    }

    /** Whether nothing has ended on this rank for long, or since its call began. */
    boolean standsStill() {
        RankStatus.OpenCall call = call();
        return status != null
                && status.idleMillis() + 2 * NOTABLE_MILLIS
                        >= Math.min(STILL_MILLIS, call == null ? STILL_MILLIS : call.millis());
    }

    /** A message that it has started, and may be waiting for by a future or by polling. */
    RankStatus.@Nullable OpenCall unawaited() {
        return status == null
                        || call() != null
                        || !standsStill()
                        || status.calls().isEmpty()
                ? null
                : status.calls().getFirst();
    }

    /** Goes on from "which". */
    String condition() {
        return switch (state()) {
            case WAITING -> "is in " + title(Objects.requireNonNull(call()));
            case RUNNING -> "is busy with other calls";
            case INSIDE -> "is in the library, waiting for something other than a call";
            case OUTSIDE -> "is outside the library";
            case STOPPED -> "is stopped";
            case SILENT ->
                "does not answer: it is stopped, cut off, or held up by its collector or a reduction operator";
            case UNASKED -> "is on another host, where it has to be asked, as no rank here answers";
            case GONE -> "is gone: " + fate;
        };
    }

    static String title(RankStatus.OpenCall call) {
        return call.title() + (call.members().isEmpty() ? "" : " among " + Wording.ranks(call.members()));
    }

    /** Whether both are in one collective, or in messages of one kind and tag. */
    boolean sharesCallWith(RankView other) {
        RankStatus.OpenCall own = call();
        RankStatus.OpenCall others = other.call();
        return own != null
                && others != null
                && own.group() == others.group()
                && own.title().equals(others.title());
    }
}
