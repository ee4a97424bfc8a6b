package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Incoming;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Local;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Outgoing;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Round;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.Shortcut;
import io.p2pcomm.internal.message.Transfer;
import io.p2pcomm.internal.message.match.CollectiveMailbox;
import io.p2pcomm.internal.message.match.Envelope;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.schedule.Role;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Takes one collective at a time through its phases, passes and rounds. It never waits: each call does what it can. */
@SuppressWarnings("EnumOrdinal") // Roles index the buffers.
public final class ScheduleRunner implements CompiledSchedule.Executor {
    /** Hears what goes wrong in the middle of a link's work, so it should only take note. */
    public interface Mishaps {
        /** A receive of {@code expectedBytes} has matched a message that is not the one it meant. */
        void onUnexpected(Envelope message, long expectedBytes);

        /** The caller's operator has thrown, so the result is wrong. */
        void onOperatorFailed(Throwable thrown);
    }

    private static final int SEND = Role.SEND.ordinal();
    private static final int RECV = Role.RECV.ordinal();
    private static final int SCRATCH = Role.SCRATCH.ordinal();
    private static final int INITIAL = Role.INITIAL.ordinal();

    private final Members members;
    private final Mishaps mishaps;
    private final ScratchPool scratchPool;
    private final DeferredEvents events;
    private final boolean crowded;
    private final Messenger messenger;
    private final CollectiveMailbox mailbox;
    private final PlanCache plans;
    private final HostSteps hostSteps;
    private final DeviceSteps deviceSteps;
    private final Frame header = new Frame();
    private final Memory[] buffers = {Memory.EMPTY, Memory.EMPTY, Memory.EMPTY, Memory.EMPTY};

    private Collective call = new Collective();
    private PlanCache.@Nullable Entry plan;
    private @Nullable CompiledSchedule schedule;
    private ScratchPool.@Nullable Block scratch;
    private boolean awaitsScratch;
    private boolean running;
    private long pass;

    /** The round under way, or -1 before the first. */
    private int round;

    private int transfersLeft;
    private boolean divided;

    public ScheduleRunner(
            ExecutionResources shared, Members members, Planner planner, CollectiveMailbox mailbox, Mishaps mishaps) {
        this.members = members;
        this.mishaps = mishaps;
        this.messenger = shared.messenger();
        this.scratchPool = shared.scratch();
        this.events = shared.events();
        this.crowded = shared.crowded();
        this.mailbox = mailbox;
        this.plans = new PlanCache(planner, members, this);
        this.hostSteps = new HostSteps(shared.reducer(), shared.copier(), buffers);
        this.deviceSteps = new DeviceSteps(shared.devices(), shared.reducer(), buffers);
    }

    public void start(Collective next) {
        // Here and below, a reference is stored only if it changes, as each store costs a garbage collector's barrier.
        if (call != next) {
            call = next;
        }
        running = true;
        beginPhase();
    }

    /** Whether the collective has yet to complete. */
    public boolean isRunning() {
        return running;
    }

    /** Returns how much was done. */
    public int advance() {
        int work = 0;
        while (running) {
            if (awaitsScratch && !bindScratch()) {
                return work;
            }
            Round[] rounds = Objects.requireNonNull(schedule).rounds;
            if (round >= 0 && round < rounds.length) {
                Round current = rounds[round];
                if (!hostSteps.isIdle() && hostSteps.advance(call, current.locals())) {
                    work++;
                }
                if (transfersLeft > 0 || !hostSteps.isIdle()) {
                    return work;
                }
                if (call.isOnDevice() && !deviceSteps.finishRound(call, current, schedule.scratchBytes)) {
                    return work;
                }
            }
            if (events.isUrgent()) {
                // What this round produced may be wrong, and the next would pass it on.
                return work;
            }
            if (round + 1 < rounds.length) {
                beginRound(rounds[++round]);
            } else if (!endPass()) {
                return work;
            }
            work++;
        }
        return work;
    }

    private void beginPhase() {
        bind(SEND, call.sendBuffer());
        bind(RECV, call.receiveBuffer());
        bind(INITIAL, call.initialBuffer());
        PlanCache.Entry found = plans.find(call);
        if (plan != found) {
            plan = found;
        }
        pass = 0;
        divided = false;
        beginPass(found.firstPass);
    }

    private void bind(int role, @Nullable Buffer buffer) {
        Memory memory = buffer == null ? Memory.EMPTY : buffer.memory();
        if (buffers[role] != memory) {
            buffers[role] = memory;
        }
    }

    private void beginPass(CompiledSchedule next) {
        if (schedule != next) {
            schedule = next;
        }
        round = -1;
        long scratchBytes = next.scratchBytes + (call.isOnDevice() ? next.parkingBytes : 0);
        if (scratchBytes > buffers[SCRATCH].bytes()) {
            returnScratch();
            scratch = scratchPool.take(scratchBytes, DeviceSteps.reductionDevice(call));
            awaitsScratch = true;
        }
    }

    private boolean bindScratch() {
        Memory memory = Objects.requireNonNull(scratch).memory();
        if (memory != null) {
            buffers[SCRATCH] = memory;
            awaitsScratch = false;
        }
        return memory != null;
    }

    /** Returns false while a device is still at the last step. */
    private boolean endPass() {
        PlanCache.Entry current = Objects.requireNonNull(plan);
        if (pass + 1 < current.passes) {
            beginPass(current.compile(++pass));
            return true;
        }
        round = Objects.requireNonNull(schedule).rounds.length;
        if (call.reduceOp() == BuiltInOp.AVG && !divided) {
            divided = true;
            deviceSteps.divide(call.type(), buffers[RECV], members.size());
        }
        if (call.isOnDevice() && !deviceSteps.isIdle()) {
            return false;
        }
        returnScratch();
        Collective.Sequel sequel = call.sequel();
        if (sequel == null) {
            running = false;
        } else if (sequel.next(call)) {
            beginPhase();
        } else {
            return false;
        }
        return true;
    }

    private void beginRound(Round next) {
        transfersLeft = 0;
        if (next.brief() && !call.isOnDevice() && !(call.reduceOp() instanceof CustomOp)) {
            runBrief(next);
            return;
        }
        long firstContent =
                messenger.reserveContents(next.sends().length + next.receives().length + next.locals().length);
        for (Outgoing out : next.sends()) {
            send(out, out.contentIndex() < 0 ? Link.UNIQUE : firstContent + out.contentIndex());
        }
        for (Incoming in : next.receives()) {
            receive(in);
        }
        if (call.isOnDevice()) {
            deviceSteps.beginRound(call, next);
        } else {
            hostSteps.beginRound(next.locals());
        }
    }

    /** Does a round of short messages on the spot, and begins transfers only for those that cannot take the shortcut. */
    @NotInlined
    private void runBrief(Round round) {
        Shortcut.label(header, mailbox.context(), call.sequence(), call.signature(), call.signedCount());
        for (Outgoing out : round.sends()) {
            Shortcut shortcut = out.shortcut();
            header.length = (int) out.bytes();
            if (shortcut == null
                    || !shortcut.send(
                            header, buffers[out.from().role()], out.from().offset())) {
                send(out, Link.UNIQUE);
            }
        }
        for (Local local : round.locals()) {
            hostSteps.apply(call, local, 0, local.bytes());
        }
        boolean waits = call.isBlocking() && !crowded;
        for (Incoming in : round.receives()) {
            if (!receiveAtOnce(in, waits && transfersLeft == 0 ? Shortcut.LOOKS : 1)) {
                receive(in);
            }
        }
    }

    private boolean receiveAtOnce(Incoming in, int looks) {
        Shortcut shortcut = in.shortcut();
        int bytes = (int) in.bytes();
        if (shortcut == null || !shortcut.canReceive(mailbox, bytes)) {
            return false;
        }
        header.length = bytes;
        long payload = shortcut.await(header, looks);
        if (payload == Shortcut.DECLINED) {
            return false;
        }
        if (in.local() == null) {
            buffers[in.into().role()].copyFrom(payload, in.into().offset(), bytes);
        } else {
            hostSteps.fold(call, in, Memory.ANYWHERE, payload, 0, bytes);
        }
        shortcut.taken(bytes);
        return true;
    }

    @NotInlined
    private void send(Outgoing out, long content) {
        transfersLeft++;
        out.send().aim(buffers[out.from().role()], out.from().offset(), out.bytes());
        out.send().label(mailbox.context(), call.sequence(), call.signature(), call.signedCount(), content);
        messenger.send(out.send());
    }

    @NotInlined
    private void receive(Incoming in) {
        transfersLeft++;
        Receive receive = in.receive();
        if (call.isOnDevice() && deviceSteps.parks(in)) {
            receive.aim(buffers[SCRATCH], Objects.requireNonNull(schedule).scratchBytes + in.parking(), in.bytes());
            receive.fold(null);
        } else {
            receive.aim(buffers[in.into().role()], in.into().offset(), in.bytes());
            receive.fold(in.local() == null ? null : in);
        }
        messenger.receive(mailbox, call.sequence(), receive);
    }

    /** This runs in the middle of a link's work, which the caller's operator must not break off. */
    @Override
    public void fold(Incoming in, Memory source, long sourceAt, long messageOffset, long bytes) {
        try {
            hostSteps.fold(call, in, source, sourceAt, messageOffset, bytes);
        } catch (RuntimeException | Error thrown) {
            mishaps.onOperatorFailed(thrown);
        }
    }

    @Override
    public @Nullable Shortcut shortcutTo(int jobRank) {
        return messenger.shortcutTo(jobRank);
    }

    @Override
    public void finished(Transfer transfer) {
        transfersLeft--;
    }

    @Override
    public boolean admit(Receive receive, Envelope envelope) {
        if (envelope.tag() == call.sequence()
                && envelope.signature() == call.signature()
                && envelope.count() == call.signedCount()
                && envelope.bytes() == receive.bytes()) {
            return true;
        }
        mishaps.onUnexpected(envelope, receive.bytes());
        return false;
    }

    /** Stops all use of the collective's buffers. The runner is of no more use afterwards. */
    public void cancel() {
        running = false;
        Round current = currentRound();
        if (current != null) {
            Arrays.stream(current.sends()).forEach(out -> messenger.cancel(mailbox, out.send()));
            Arrays.stream(current.receives()).forEach(in -> messenger.cancel(mailbox, in.receive()));
        }
        deviceSteps.settle();
        returnScratch();
    }

    /** Lets go of the buffers of the calls that have ended, which the caches would otherwise keep from the collector. */
    public void forgetBuffers() {
        plans.forgetBuffers();
        schedule = null;
        Arrays.fill(buffers, Memory.EMPTY);
    }

    /** The ranks that the current round has unfinished messages with. */
    public BitSet awaited() {
        BitSet ranks = new BitSet();
        Round current = running ? currentRound() : null;
        if (current != null) {
            Arrays.stream(current.sends()).forEach(out -> addIfActive(out.send(), ranks));
            Arrays.stream(current.receives()).forEach(in -> addIfActive(in.receive(), ranks));
        }
        return ranks;
    }

    /** Says how far the algorithm has come. */
    public String describe() {
        if (!running || plan == null || schedule == null) {
            return "waiting for the caller's stream";
        }
        BitSet awaited = awaited();
        return plan.plan.algorithm() + ", pass " + (pass + 1) + " of " + plan.passes + ", round " + (round + 1) + " of "
                + schedule.rounds.length
                + (awaited.isEmpty() ? "" : ", exchanging with " + Members.list(members.shown(awaited)));
    }

    private void addIfActive(Transfer transfer, BitSet ranks) {
        if (transfer.isActive() && !(transfer instanceof Receive receive && receive.hasArrived())) {
            ranks.set(members.rankOf(transfer.peer()));
        }
    }

    private @Nullable Round currentRound() {
        return schedule != null && round >= 0 && round < schedule.rounds.length ? schedule.rounds[round] : null;
    }

    private void returnScratch() {
        if (scratch != null) {
            scratch.giveBack();
            scratch = null;
            awaitsScratch = false;
            buffers[SCRATCH] = Memory.EMPTY;
        }
    }
}
