package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.local.SlotRunner;
import io.p2pcomm.internal.engine.local.SlotSetup;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Takes one collective at a time through its phases. Each goes through the group's slots if it can, and by messages
 * otherwise. It never waits: each call does what it can.
 */
public final class PhaseRunner implements CollectiveRunner {
    private final Members members;
    private final ScheduleRunner schedules;
    private final Averaging averaging;
    /** Null unless all members share memory. */
    private final @Nullable SlotSetup setup;

    private @Nullable SlotRunner slots;
    private Collective call = new Collective();
    private boolean running;
    private boolean begun;
    private boolean onSlots;
    private boolean moved;
    /** Since {@link #countCall}, as one call may be run in phases or pieces. */
    private long bytesSent;

    private long bytesReceived;

    public PhaseRunner(
            ExecutionResources shared, Members members, ScheduleRunner schedules, @Nullable SlotSetup setup) {
        this.members = members;
        this.schedules = schedules;
        this.averaging = new Averaging(shared.devices(), shared.reducer());
        this.setup = setup;
    }

    @Override
    public void start(Collective next) {
        // Storing a reference costs a garbage collector's barrier, and blocking calls reuse one object.
        if (call != next) {
            call = next;
        }
        running = true;
        begun = false;
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int advance() {
        int work = 0;
        while (running && (begun || beginPhase())) {
            if (!moved) {
                work += onSlots ? advanceSlots(Objects.requireNonNull(slots)) : advanceSchedule();
            }
            if (!moved || !endPhase()) {
                break;
            }
            work++;
        }
        return work;
    }

    /** Returns false while the members have yet to say whether they have slots. */
    private boolean beginPhase() {
        if (slots == null && setup != null) {
            if (setup.isUndecidedAt(call.sequence())) {
                return false;
            }
            slots = setup.mayBeUsedAt(call.sequence()) ? setup.open() : null;
        }
        begun = true;
        moved = false;
        onSlots = slots != null
                && !Signatures.forcesAlgorithm(call.signature())
                && (slots.takeBegun() || slots.start(call));
        if (!onSlots) {
            schedules.start(call);
        }
        return true;
    }

    private int advanceSlots(SlotRunner runner) {
        int work = runner.advance(call);
        if (runner.isRunning() || !running) {
            return work;
        }
        if (runner.wasDeclined()) {
            onSlots = false;
            schedules.start(call);
            return work + advanceSchedule();
        }
        onMoved(runner.bytesSent(), runner.bytesReceived());
        return work;
    }

    private int advanceSchedule() {
        int work = schedules.advance();
        if (!schedules.isRunning() && running) {
            CompiledPlan plan = schedules.plan();
            onMoved(plan.bytesSent, plan.bytesReceived);
        }
        return work;
    }

    private void onMoved(long sent, long received) {
        moved = true;
        bytesSent += sent;
        bytesReceived += received;
        Buffer sums = call.receiveBuffer();
        if (call.reduceOp() == BuiltInOp.AVG && sums != null) {
            averaging.begin(call.type(), sums.memory(), members.size());
        }
    }

    /** Returns false while a device is still at the last step. */
    private boolean endPhase() {
        if (call.reduceOp() == BuiltInOp.AVG && !averaging.isDone()) {
            return false;
        }
        Collective.Sequel sequel = call.sequel();
        if (sequel != null && !sequel.next(call)) {
            return false;
        }
        running = sequel != null;
        begun = false;
        return true;
    }

    @Override
    public void cancel() {
        running = false;
        if (slots != null) {
            slots.cancel();
        }
        schedules.cancel();
        averaging.settle();
    }

    /** Null until a collective has gone through the slots. */
    public @Nullable SlotRunner slots() {
        return slots;
    }

    /** Whether a call on device memory has to be given copies on the host. */
    boolean needsHostMemory(Collective next) {
        return setup != null
                && setup.mayBeUsedAt(next.sequence())
                && !Signatures.forcesAlgorithm(next.signature())
                && SlotRunner.needsHostMemory(next, members.size());
    }

    /** Counts the bytes of a collective whose data something else moves, as those that it would have by messages. */
    public void countAsIfRun(Collective elsewhere) {
        CompiledPlan plan = schedules.planFor(elsewhere);
        bytesSent += plan.bytesSent;
        bytesReceived += plan.bytesReceived;
    }

    /** Adds a call that has ended to the tally. */
    public void countCall(Tally tally) {
        tally.addCall(bytesSent, bytesReceived);
        bytesSent = 0;
        bytesReceived = 0;
    }

    /** How the last phase went, as its place among {@link CallLedger#ALGORITHMS}; or -1 if none has begun. */
    @SuppressWarnings("EnumOrdinal") // The list begins with the constants, in their order.
    public int algorithm() {
        if (running && !begun) {
            return -1;
        }
        Algorithm scheduled = schedules.algorithm();
        return onSlots ? CallLedger.SHARED_SLOTS : scheduled == null ? -1 : scheduled.ordinal();
    }

    /** Adds the ranks of the job that have yet to begin their part in the phase under way. It allocates nothing. */
    public void addLate(BitSet jobRanks) {
        schedules.addLate(jobRanks);
        for (int member = 0; slots != null && slots.awaitsArrivals() && member < members.size(); member++) {
            if (slots.awaits(member)) {
                jobRanks.set(members.jobRank(member));
            }
        }
    }

    /** The members that the phase under way cannot end without. */
    public BitSet awaited() {
        BitSet ranks = schedules.awaited();
        for (int member = 0; slots != null && member < members.size(); member++) {
            if (slots.awaits(member)) {
                ranks.set(member);
            }
        }
        return ranks;
    }

    @Override
    public String describe() {
        if (!running || !begun) {
            return running ? "waiting for the other ranks' slots" : "not running";
        }
        if (moved) {
            return "waiting for its device";
        }
        String place = onSlots
                ? CallLedger.ALGORITHMS.get(CallLedger.SHARED_SLOTS) + ", "
                        + Objects.requireNonNull(slots).describe()
                : schedules.describe();
        BitSet awaited = awaited();
        return awaited.isEmpty() ? place : place + ", exchanging with " + Members.list(members.shown(awaited));
    }
}
