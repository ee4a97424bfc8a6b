package io.p2pcomm.internal.engine.local;

import static io.p2pcomm.internal.transport.shm.SlotRings.COPIED;
import static io.p2pcomm.internal.transport.shm.SlotRings.NOT_POSTED;

import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.fault.MismatchDetector;
import io.p2pcomm.internal.engine.progress.Core;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.shm.SlotRings;

/**
 * Keeps this rank in step with a group's members: it numbers the calls' steps, waits for the members' steps, and
 * compares their calls with its own.
 *
 * <p>In an {@linkplain SlotPlan#isEager eager} call a member waits only for those whose data it needs. It compares the
 * others later, and consumes the call's step only then.
 */
public final class SlotSteps {
    /** How many eager calls are left uncompared while this rank has other work. */
    private static final int UNCOMPARED_CALLS = 8;

    final SlotRings rings;
    final MismatchDetector mismatches;
    final Core core;
    final int rank;
    final int size;
    private final Tally tally;

    /** The first step of the call under way; between calls, of the next call. */
    long first = 1;

    /** Whether the ranks disagree, or a loan was taken back. The group is about to fail, and nothing more is done. */
    boolean stalled;

    /** The last step of the last call that was not eager. A member that has posted a later call has consumed it. */
    private long lastNonEagerStep;

    public SlotSteps(SlotRings rings, MismatchDetector mismatches, Tally tally, Core core, int rank, int size) {
        this.rings = rings;
        this.mismatches = mismatches;
        this.tally = tally;
        this.core = core;
        this.rank = rank;
        this.size = size;
    }

    /** Posts a call of one step, whose payload has been written. Returns false if a member then has to be woken, or disagrees. */
    boolean postWhole(long sequence, long signature, long count, boolean eager) {
        rings.post(first, COPIED, sequence, signature, count);
        if (eager) {
            compareIfBehind();
        }
        if (rings.anyAsleep() || stalled) {
            return false;
        }
        rings.claim(first + 1);
        return true;
    }

    /** Waits a moment for each of some members, and returns whether all have posted this very call, with its data. */
    boolean hearAll(int firstMember, int endMember, long sequence, long signature, long count) {
        for (int member = firstMember; member < endMember; member++) {
            if (member != rank
                    && (await(member, first) != COPIED || !rings.shows(member, first, sequence, signature, count))) {
                return false;
            }
        }
        return true;
    }

    /** Waits a moment for a member's step, and returns its kind, or {@link SlotRings#NOT_POSTED}. */
    int await(int member, long step) {
        long address = rings.flag(member, step);
        long flag = Words.getAcquire(address);
        if (SlotRings.kindOf(flag, step) == NOT_POSTED) {
            tally.addWaitFor(member, core.awaitChange(address, flag));
            flag = Words.getAcquire(address);
        }
        return SlotRings.kindOf(flag, step);
    }

    /** A member whose step has another sequence number made this call by messages, which the detector finds by itself. */
    boolean agrees(int member, long step, long sequence, long signature, long count) {
        if (rings.shows(member, step, sequence, signature, count)) {
            return true;
        }
        stalled = true;
        if (rings.sequence(member, step) == sequence) {
            mismatches.onOtherCall(member, sequence, rings.signature(member, step), rings.count(member, step));
        }
        return false;
    }

    /** For when every member has posted this call, and so the eager calls before it. Returns whether those all agree. */
    boolean onAllPosted() {
        rings.onConsumedByAll(lastNonEagerStep);
        return rings.consumed() == first - 1 || (compareEarlierCalls() > 0 && !stalled);
    }

    /** Moves on to the next call. */
    void endCall(long steps, boolean eager) {
        first += steps;
        if (!eager) {
            lastNonEagerStep = first - 1;
        }
    }

    /** Compares the earlier eager calls if there are many, since their cells cannot be used again until then. */
    void compareIfBehind() {
        if (first - rings.consumed() > UNCOMPARED_CALLS) {
            compareEarlierCalls();
        }
    }

    /** Compares the eager calls that have ended here with the members', as far as they have come. Returns how many. */
    int compareEarlierCalls() {
        long before = rings.consumed();
        long step = before;
        while (step + 1 < first && !stalled && allAgreeOn(step + 1)) {
            step++;
        }
        if (step > before) {
            rings.consume(step);
        }
        return (int) (step - before);
    }

    /** As {@link #compareEarlierCalls}, and then past the members that are late, which would hide a mismatch among the others. */
    public void compareAllPosted() {
        compareEarlierCalls();
        for (long step = rings.consumed() + 1; step < first && !stalled; step++) {
            allAgreeOn(step);
        }
    }

    /** Compares an eager call with every member that has posted it. */
    private boolean allAgreeOn(long step) {
        long sequence = rings.sequence(rank, step);
        long signature = rings.signature(rank, step);
        long count = rings.count(rank, step);
        boolean all = true;
        for (int member = 0; member < size && !stalled; member++) {
            all &= member == rank
                    || (rings.kind(member, step) != NOT_POSTED && agrees(member, step, sequence, signature, count));
        }
        return all;
    }
}
