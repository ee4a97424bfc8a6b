package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Incoming;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Outgoing;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Round;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.CollectiveMailbox;
import io.p2pcomm.internal.message.Envelope;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.Transfer;
import io.p2pcomm.internal.schedule.Role;
import io.p2pcomm.internal.transport.Link;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Takes one pass of a collective at a time through its rounds. It never waits: each call does what it can. */
@SuppressWarnings("EnumOrdinal") // Roles index the buffers.
final class PassRunner implements CompiledSchedule.Executor {
    private final Members members;
    private final Mishaps mishaps;
    private final DeferredEvents events;
    private final Messenger messenger;
    private final CollectiveMailbox mailbox;
    private final HostSteps hostSteps;
    private final DeviceSteps deviceSteps;
    private final Memory[] buffers = {Memory.EMPTY, Memory.EMPTY, Memory.EMPTY, Memory.EMPTY};

    private Collective call = new Collective();
    private @Nullable CompiledSchedule schedule;
    private boolean running;
    private long pass;
    private long tag;

    /** The round under way, or -1 before the first. */
    private int round;

    private int transfersLeft;

    PassRunner(ExecutionResources shared, Members members, CollectiveMailbox mailbox, Mishaps mishaps) {
        this.members = members;
        this.mishaps = mishaps;
        this.messenger = shared.messenger();
        this.events = shared.events();

        this.mailbox = mailbox;
        this.hostSteps = new HostSteps(shared.reducer(), shared.copier(), buffers);
        this.deviceSteps = new DeviceSteps(shared.devices(), shared.reducer(), mishaps, buffers);
    }

    /** @param shift how far into the caller's buffers the schedule's offsets count from, in bytes */
    void start(Collective owner, long index, CompiledSchedule steps, long shift, Memory scratch) {
        // Here and below, a reference is stored only if it changes, as each store costs a garbage collector's barrier.
        if (call != owner) {
            call = owner;
        }
        if (schedule != steps) {
            schedule = steps;
        }
        bind(Role.SEND, from(owner.sendBuffer(), shift));
        bind(Role.RECV, from(owner.receiveBuffer(), shift));
        bind(Role.INITIAL, from(owner.initialBuffer(), shift));
        bind(Role.SCRATCH, scratch);
        pass = index;
        tag = CollectiveMailbox.tag(owner.sequence(), index);
        round = -1;
        running = true;
    }

    private static Memory from(@Nullable Buffer buffer, long shift) {
        Memory memory = buffer == null ? Memory.EMPTY : buffer.memory();
        return shift == 0 || memory.bytes() == 0 ? memory : memory.slice(shift, memory.bytes() - shift);
    }

    private void bind(Role role, Memory memory) {
        if (buffers[role.ordinal()] != memory) {
            buffers[role.ordinal()] = memory;
        }
    }

    boolean isRunning() {
        return running;
    }

    long pass() {
        return pass;
    }

    /** Returns how much was done. */
    int advance() {
        int work = 0;
        while (running) {
            CompiledSchedule steps = Objects.requireNonNull(schedule);
            if (round >= 0) {
                Round current = steps.rounds[round];
                if (!hostSteps.isIdle() && hostSteps.advance(call, current.locals())) {
                    work++;
                }
                if (transfersLeft > 0 || !hostSteps.isIdle()) {
                    return work;
                }
                if (call.isOnDevice() && !deviceSteps.isIdle()) {
                    return work;
                }
            }
            if (events.isUrgent()) {
                // What this round produced may be wrong, and the next would pass it on.
                return work;
            }
            if (round + 1 < steps.rounds.length) {
                beginRound(steps.rounds[++round]);
            } else {
                running = false;
            }
            work++;
        }
        return work;
    }

    private void beginRound(Round next) {
        transfersLeft = 0;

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

    private void send(Outgoing out, long content) {
        transfersLeft++;
        out.send().aim(buffers[out.from().role()], out.from().offset(), out.bytes());
        out.send().label(mailbox.context(), tag, call.signature(), call.signedCount(), content);
        messenger.send(out.send());
    }

    private void receive(Incoming in) {
        transfersLeft++;
        Receive receive = in.receive();
        receive.aim(buffers[in.into().role()], in.into().offset(), in.bytes());
        receive.fold(in.local() == null ? null : in);
        receive.foldOnDevice(call.isOnDevice() ? deviceSteps.foldFor(call, in) : null);
        messenger.receive(mailbox, tag, receive);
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
    public void finished(Transfer transfer) {
        transfersLeft--;
    }

    @Override
    public boolean admit(Receive receive, Envelope envelope) {
        if (envelope.tag() == tag
                && envelope.signature() == call.signature()
                && envelope.count() == call.signedCount()
                && envelope.bytes() == receive.bytes()) {
            return true;
        }
        mishaps.onUnexpected(envelope, receive.bytes());
        return false;
    }

    /** Stops all use of the pass's buffers. */
    void cancel() {
        Round current = currentRound();
        if (current != null) {
            Arrays.stream(current.sends()).forEach(out -> messenger.cancel(mailbox, out.send()));
            Arrays.stream(current.receives()).forEach(in -> messenger.cancel(mailbox, in.receive()));
        }
        deviceSteps.settle();
        running = false;
    }

    void forgetBuffers() {
        schedule = null;
        Arrays.fill(buffers, Memory.EMPTY);
    }

    /** Adds the ranks that the current round has unfinished messages with. */
    void addAwaited(BitSet ranks) {
        Round current = currentRound();
        if (current != null) {
            Arrays.stream(current.sends()).forEach(out -> addIfActive(out.send(), ranks));
            Arrays.stream(current.receives()).forEach(in -> addIfActive(in.receive(), ranks));
        }
    }

    /** A send need not show whether its peer has begun to take it, so it counts only if nothing is being received. */
    void addLate(BitSet jobRanks) {
        Round current = currentRound();
        if (current == null) {
            return;
        }
        boolean receiving = false;
        for (Incoming in : current.receives()) {
            Receive receive = in.receive();
            receiving |= receive.isActive();
            if (receive.isActive() && !receive.isMatched()) {
                jobRanks.set(receive.peer());
            }
        }
        for (Outgoing out : current.sends()) {
            if (!receiving && out.send().isActive() && !out.send().isAccepted()) {
                jobRanks.set(out.send().peer());
            }
        }
    }

    String describeRound() {
        return "round " + (round + 1) + " of " + (schedule == null ? 0 : schedule.rounds.length);
    }

    private void addIfActive(Transfer transfer, BitSet ranks) {
        if (transfer.isActive() && !(transfer instanceof Receive receive && receive.hasArrived())) {
            ranks.set(members.rankOf(transfer.peer()));
        }
    }

    private @Nullable Round currentRound() {
        return running && schedule != null && round >= 0 ? schedule.rounds[round] : null;
    }
}
