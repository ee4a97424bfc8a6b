package io.p2pcomm.internal.engine.local;

import static io.p2pcomm.internal.transport.shm.SlotRings.COPIED;
import static io.p2pcomm.internal.transport.shm.SlotRings.DECLINED;
import static io.p2pcomm.internal.transport.shm.SlotRings.LENT;
import static io.p2pcomm.internal.transport.shm.SlotRings.NOT_POSTED;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.transport.shm.SlotLayout;
import io.p2pcomm.internal.transport.shm.SlotRings;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Takes one collective at a time through the slots. Its state is a few numbers, so any thread can go on with it.
 *
 * <p>Every member posts a call's first step, with its signature, and compares the others'. That step also says whether
 * the member lends its input, or declines since its buffers are on a device; if any declines, all go by messages.
 */
public final class SlotRunner {

    /** How many steps are done before the rank's other work gets a turn. */
    private static final int STEPS_PER_TURN = 32;

    /** From this length of a block, reading it in place saves more than waiting for its readers costs. */
    private static final long LEND_BYTES = 64 << 10;

    /** Beyond this length the memory's bandwidth favours one copy, wherever the readers are. */
    private static final long PUSH_BYTES = 8 << 20;

    /** While inputs are lent, one in so many is copied all the same, or no store would ever be timed. */
    private static final int COPY_EVERY = 32;

    private final SlotSteps steps;
    private final SlotRings rings;
    private final SlotPlan plan;
    private final SlotMoves moves;
    private final Copier toPeers;
    private final int rank;
    private final int size;
    private final boolean crowded;

    /** How many of the call's steps this rank has written, and read. */
    private long written;

    private long read;

    /** The members below this one have been heard from in the step that is read next. */
    private int heard;

    private boolean running;
    private boolean begun;
    private boolean declined;
    private boolean lends;
    private boolean borrows;
    private long loansMade;
    /** Whether the caller's thread waits here for a moment, which it does until a member has once been late. */
    private boolean waits;

    /** @param crowded whether any host of the job has more ranks than cores */
    public SlotRunner(SlotSteps steps, HostReducer reducer, Copier toPeers, Copier toSelf, boolean crowded) {
        this.steps = steps;
        this.rings = steps.rings;
        this.rank = steps.rank;
        this.size = steps.size;
        this.plan = new SlotPlan(rank, size, crowded);
        this.moves = new SlotMoves(plan, rings, reducer, toPeers, toSelf, rank, size);
        this.toPeers = toPeers;
        this.crowded = crowded;
    }

    /** Begins a call, and returns whether its members came soon enough for it to end too. */
    public boolean runAtOnce(Collective call) {
        if (!start(call)) {
            return false;
        }
        // A call that is out already has been waited for.
        waits = !isPosted();
        advance(call);
        begun = running || declined;
        return !begun;
    }

    /** Whether the call's first step is out, as it is from the start if {@link ShortCollectives} left the call unfinished. */
    private boolean isPosted() {
        return rings.kind(rank, steps.first) != NOT_POSTED;
    }

    /** Whether {@link #runAtOnce} has left a call unfinished. It says so once. */
    public boolean takeBegun() {
        boolean was = begun;
        begun = false;
        return was;
    }

    /** Begins the call's current phase, unless that is one for messages. All members get the same answer. */
    public boolean start(Collective call) {
        if (!plan.prepare(call)) {
            return false;
        }
        if (borrows) {
            Arrays.fill(moves.loans, 0);
        }
        written = 0;
        read = 0;
        heard = 0;
        running = true;
        borrows = false;
        declined = call.isOnDevice()
                && (isOnDevice(call.sendBuffer())
                        || isOnDevice(call.receiveBuffer())
                        || isOnDevice(call.initialBuffer()));
        lends = plan.longest >= LEND_BYTES && !declined && shouldLend(call);
        waits = call.isBlocking() && !steps.core.isShared();
        return true;
    }

    private static boolean isOnDevice(@Nullable Buffer buffer) {
        return buffer != null && buffer.memory().isDevice() && buffer.count() > 0;
    }

    /** A reader that shares no cache with this rank takes the input's lines away, so its next writes to them miss too. */
    private boolean shouldLend(Collective call) {
        boolean overwritten = plan.reduces && !plan.dealt && call.isInPlace();
        if (!plan.writes
                || overwritten
                || call.initialBuffer() != null
                || call.operation() == Operation.ALLTOALLV
                || rings.offsetToLend(SlotPlan.input(call)) < 0) {
            return false;
        }
        return crowded
                || plan.longest > PUSH_BYTES
                || !toPeers.choosesStores()
                || (!toPeers.readersAreFar(plan.piece) && ++loansMade % COPY_EVERY != 0);
    }

    /** Whether a call on device memory has to be given copies on the host, as it may not be declined. */
    public static boolean needsHostMemory(Collective call, int members) {
        return call.count() > 0 && SlotPlan.isEager(call, members);
    }

    public boolean isRunning() {
        return running;
    }

    /** Whether the phase that has ended moved no data, and has to be done by messages. */
    public boolean wasDeclined() {
        return declined;
    }

    public long bytesSent() {
        return plan.bytesSent;
    }

    public long bytesReceived() {
        return plan.bytesReceived;
    }

    /** Does what it can, and returns how much that was. */
    public int advance(Collective call) {
        int work = 0;
        while (running && !steps.stalled && work < STEPS_PER_TURN) {
            if (mayWrite() && (!postsNext() || rings.hasRoom(steps.first + written, plan.payloadBytes))) {
                write(call);
            } else if (read < written && (read == 0 ? hearFirstStep(call) : hearLaterStep())) {
                read(call);
            } else if (read == plan.steps && loanIsReturned()) {
                end(plan.steps);
            } else if (steps.compareEarlierCalls() == 0) {
                break;
            }
            work++;
        }
        waits = false;
        return work;
    }

    private boolean mayWrite() {
        int ahead = declined ? 1 : plan.parted ? plan.lag : SlotPlan.AHEAD;
        return written < Math.min(plan.steps, read + ahead);
    }

    private boolean postsNext() {
        return written == 0 || plan.parted || (plan.writes && !lends);
    }

    private void write(Collective call) {
        long step = steps.first + written;
        if (postsNext() && !(written == 0 && isPosted())) {
            if (!declined) {
                writePayload(call, step);
            }
            int kind = declined ? DECLINED : lends ? LENT : COPIED;
            rings.post(step, kind, call.sequence(), call.signature(), call.signedCount());
            rings.noteNews();
            if (plan.steps == 1) {
                rings.claim(step + 1);
            }
        }
        if (!declined && plan.keepsOwn) {
            moves.keepOwn(call, written);
        }
        written++;
    }

    private void writePayload(Collective call, long step) {
        if (lends) {
            Words.put(note(rank, step), rings.offsetToLend(SlotPlan.input(call)));
        } else if (plan.writes) {
            moves.writeInput(call, step, written);
        }
        if (plan.parted) {
            moves.writeResult(call, step, written);
        } else if (written == 0 && call.operation() == Operation.ALLTOALLV) {
            for (int member = 0; member < size; member++) {
                Words.put(note(rank, step) + member * (long) Long.BYTES, plan.inputBlock(member));
            }
        }
    }

    /** The cell's own payload, which is free in a call that uses the buffers: it has a loan's place, or lengths. */
    private long note(int member, long step) {
        return rings.payload(member, step, SlotLayout.CELL_PAYLOAD_BYTES);
    }

    /** Returns whether all members that matter have posted the call's first step, and made the same call. */
    private boolean hearFirstStep(Collective call) {
        for (; heard < size; heard++) {
            if (heard == rank || (plan.eager && !plan.reads(heard))) {
                continue;
            }
            int kind = await(heard, steps.first);
            if (kind == NOT_POSTED
                    || !steps.agrees(heard, steps.first, call.sequence(), call.signature(), call.signedCount())) {
                return false;
            }
            if (kind == DECLINED) {
                declined = true;
            } else if (kind == LENT ? !borrow(call, heard) : !takeLengths(call, heard)) {
                steps.stalled = true;
                return false;
            }
        }
        return plan.eager || steps.onAllPosted();
    }

    private boolean hearLaterStep() {
        for (heard = Math.max(heard, plan.firstWriter); heard < plan.endWriter; heard++) {
            if (awaitsLaterStepOf(heard) && await(heard, steps.first + read) == NOT_POSTED) {
                return false;
            }
        }
        return true;
    }

    private boolean awaitsLaterStepOf(int member) {
        return member != rank && plan.reads(member) && (plan.parted || moves.loans[member] == 0);
    }

    /** Returns the step's kind. */
    private int await(int member, long step) {
        int kind = rings.kind(member, step);
        // A member that sleeps is woken only once this rank stops waiting.
        if (kind == NOT_POSTED && waits) {
            kind = rings.anyAsleep() ? NOT_POSTED : steps.await(member, step);
            waits = kind != NOT_POSTED;
        }
        return kind;
    }

    private boolean borrow(Collective call, int member) {
        if (plan.reads(member)) {
            long bytes = plan.dealt
                    ? plan.inputStarts[size]
                    : plan.collects
                            ? plan.resultBlock(member)
                            : SlotPlan.input(call).bytes();
            borrows = true;
            moves.loans[member] = rings.borrow(member, Words.get(note(member, steps.first)), bytes);
            return moves.loans[member] != 0;
        }
        return true;
    }

    /** In an alltoallv each member knows only its own lengths. The longest of all decides how many steps there are. */
    private boolean takeLengths(Collective call, int member) {
        if (call.operation() != Operation.ALLTOALLV) {
            return true;
        }
        for (int reader = 0; reader < size; reader++) {
            long bytes = Words.get(note(member, steps.first) + reader * (long) Long.BYTES);
            if (reader == rank && bytes != plan.resultBlock(member)) {
                steps.mismatches.onOtherLength(member, call, bytes, plan.resultBlock(member));
                return false;
            }
            plan.steps = Math.max(plan.steps, plan.stepsFor(bytes));
        }
        return true;
    }

    private void read(Collective call) {
        if (declined) {
            // Members may have written ahead before they heard of it, so all skip as many steps as any could have.
            rings.consume(steps.first + SlotPlan.AHEAD - 1);
            end(SlotPlan.AHEAD);
            return;
        }
        if (loansStand()) {
            moves.read(call, steps.first + read, read);
        }
        if (!loansStand()) {
            return;
        }
        heard = 0;
        if (!plan.eager) {
            rings.consume(steps.first + read);
        }
        if (++read == plan.steps && !lends) {
            end(plan.steps);
        }
    }

    private boolean loansStand() {
        for (int member = 0; borrows && member < size; member++) {
            steps.stalled |= moves.loans[member] != 0 && !rings.stillLends(member);
        }
        return !steps.stalled;
    }

    private boolean loanIsReturned() {
        for (int member = 0; member < size; member++) {
            if (holdsLoan(member)) {
                return false;
            }
        }
        return true;
    }

    private boolean holdsLoan(int member) {
        return rings.consumedBy(member) < steps.first + plan.steps - 1;
    }

    private void end(long stepsTaken) {
        running = false;
        lends = false;
        steps.endCall(stepsTaken, plan.eager);
        steps.compareIfBehind();
    }

    /** Stops all use of the call's buffers, by the members too. */
    public void cancel() {
        if (lends) {
            rings.withdraw();
            lends = false;
        }
        running = false;
        steps.stalled = true;
    }

    /** Whether the call still waits for members to arrive. */
    public boolean awaitsArrivals() {
        return running && read == 0;
    }

    /** Whether the call cannot go on until this member has. It allocates nothing. */
    public boolean awaits(int member) {
        if (!running || member == rank) {
            return false;
        }
        if (read == plan.steps) {
            return holdsLoan(member);
        }
        if (read == written) {
            return rings.holdsUp(member, steps.first + written, plan.payloadBytes);
        }
        boolean needed = read == 0 ? !plan.eager || plan.reads(member) : awaitsLaterStepOf(member);
        return needed && rings.kind(member, steps.first + read) == NOT_POSTED;
    }

    public String describe() {
        return "step " + Math.min(read + 1, plan.steps) + " of " + plan.steps;
    }
}
