package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.CollectiveMailbox;
import io.p2pcomm.internal.schedule.Schedule;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Takes one phase of a collective at a time through its passes, by messages. It never waits: each call does what it can.
 *
 * <p>Passes begin in order, and several run side by side, each in a lane with its own part of the scratch space. So one
 * pass's data fills a link while the next waits for its peer's answer. Ranks need not have equally many lanes: the oldest
 * pass that any has unfinished always has a lane on all of them.
 */
public final class ScheduleRunner implements CollectiveRunner {
    private final ExecutionResources shared;
    private final Members members;
    private final CollectiveMailbox mailbox;
    private final Mishaps mishaps;
    private final PlanCache plans;

    /** Grown when a plan has use for more. */
    private PassRunner[] lanes;

    private Collective call = new Collective();
    private @Nullable CompiledPlan plan;
    private ScratchPool.@Nullable Block scratch;
    private boolean running;
    private int laneCount;
    private long laneScratchBytes;
    private long passesBegun;

    public ScheduleRunner(
            ExecutionResources shared, Members members, Planner planner, CollectiveMailbox mailbox, Mishaps mishaps) {
        this.shared = shared;
        this.members = members;
        this.mailbox = mailbox;
        this.mishaps = mishaps;
        this.lanes = new PassRunner[] {new PassRunner(shared, members, mailbox, mishaps)};
        this.plans = new PlanCache(planner, members, lanes[0]);
    }

    @Override
    public void start(Collective next) {
        // Here and below, a reference is stored only if it changes, as each store costs a garbage collector's barrier.
        if (call != next) {
            call = next;
        }
        running = true;
        CompiledPlan found = planFor(call);
        if (plan != found) {
            plan = found;
        }
        passesBegun = 0;
        laneScratchBytes = found.scratchBytes;
        laneCount = found.passes == 1 ? 1 : addLanes(found);
        if (laneScratchBytes > 0) {
            scratch = shared.scratch().take(laneCount * laneScratchBytes, DeviceSteps.reductionDevice(call));
        }
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int advance() {
        int work = 0;
        while (running) {
            CompiledPlan current = Objects.requireNonNull(plan);
            beginPasses(current);
            boolean ended = passesBegun == current.passes;
            for (int lane = 0; lane < laneCount; lane++) {
                work += lanes[lane].advance();
                ended &= !lanes[lane].isRunning();
            }
            if (ended) {
                running = false;
                returnScratch();
            } else if (!canBeginPass(current)) {
                return work;
            }
            work++;
        }
        return work;
    }

    CompiledPlan planFor(Collective phase) {
        return plans.find(phase);
    }

    /** That of the last phase to begin. */
    CompiledPlan plan() {
        return Objects.requireNonNull(plan);
    }

    /** That of the last phase to begin. */
    @Nullable
    Algorithm algorithm() {
        return plan == null ? null : plan.algorithm();
    }

    /** Adds the ranks of the job that have yet to begin their part in a round under way. It allocates nothing. */
    void addLate(BitSet jobRanks) {
        for (PassRunner lane : lanes) {
            lane.addLate(jobRanks);
        }
    }

    /** Returns how many lanes the plan gets. */
    private int addLanes(CompiledPlan found) {
        long fitting = Schedule.MAX_SCRATCH_BYTES / Math.max(laneScratchBytes, 1);
        int count =
                Math.clamp(Math.min(fitting, found.passes), 1, Math.min(found.overlap(), CollectiveMailbox.STREAMS));
        while (lanes.length < count) {
            PassRunner[] more = Arrays.copyOf(lanes, lanes.length + 1);
            more[lanes.length] = new PassRunner(shared, members, mailbox, mishaps);
            lanes = more;
        }
        return count;
    }

    private boolean canBeginPass(CompiledPlan current) {
        return passesBegun < current.passes
                && !lanes[nextLane()].isRunning()
                && (scratch == null || scratch.memory() != null);
    }

    private int nextLane() {
        return laneCount == 1 ? 0 : (int) (passesBegun % laneCount);
    }

    private void beginPasses(CompiledPlan current) {
        for (; canBeginPass(current); passesBegun++) {
            int lane = nextLane();
            CompiledSchedule steps = current.schedule(passesBegun, lane, lanes[lane]);
            lanes[lane].start(call, passesBegun, steps, current.shift(passesBegun), scratchOf(lane));
        }
    }

    private Memory scratchOf(int lane) {
        Memory whole = scratch == null ? Memory.EMPTY : Objects.requireNonNull(scratch.memory());
        return lane == 0 || scratch == null ? whole : whole.slice(lane * laneScratchBytes, laneScratchBytes);
    }

    @Override
    public void cancel() {
        running = false;
        for (PassRunner lane : lanes) {
            lane.cancel();
        }

        returnScratch();
    }

    /** Lets go of the buffers of the calls that have ended, which the caches would otherwise keep from the collector. */
    public void forgetBuffers() {
        plans.forgetBuffers();
        for (PassRunner lane : lanes) {
            lane.forgetBuffers();
        }
    }

    /** The ranks that the rounds under way have unfinished messages with. */
    BitSet awaited() {
        BitSet ranks = new BitSet();
        for (PassRunner lane : lanes) {
            lane.addAwaited(ranks);
        }
        return ranks;
    }

    /** Says how far the algorithm has come in its oldest pass. */
    @Override
    public String describe() {
        if (!running || plan == null) {
            return "not running";
        }
        String place = Arrays.stream(lanes)
                .filter(PassRunner::isRunning)
                .min(Comparator.comparingLong(PassRunner::pass))
                .map(lane -> "pass " + (lane.pass() + 1) + " of " + Objects.requireNonNull(plan).passes + ", "
                        + lane.describeRound())
                .orElse("waiting for its device");
        return plan.algorithm() + ", " + place;
    }

    private void returnScratch() {
        if (scratch != null) {
            scratch.giveBack();
            scratch = null;
        }
    }
}
