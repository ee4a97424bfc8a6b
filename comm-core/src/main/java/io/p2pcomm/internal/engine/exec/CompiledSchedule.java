package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.Send;
import io.p2pcomm.internal.message.Transfer;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.Step;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A schedule made ready to run again and again: sizes in bytes, ranks of the job, and a transfer for each message. */
final class CompiledSchedule {
    /** Whoever runs the schedule. It owns the transfers. */
    interface Executor extends Transfer.Owner {
        /** Reduces part of a message out of a link's memory. See {@link Receive.Fold}. */
        void fold(Incoming in, Memory source, long sourceOffset, long messageOffset, long bytes);
    }

    /** A byte position in the buffer that has this role. */
    record Spot(int role, long offset) {}

    /** @param contentIndex equal for the sends of a round that have the same bytes, or -1 for one that has no such twin */
    record Outgoing(Send send, Spot from, long bytes, int contentIndex) {}

    /** A copy of {@code left}, or its reduction with {@code right}. */
    record Local(Spot left, @Nullable Spot right, Spot into, long bytes, int halvings) {}

    /** @param local what the message is reduced with, if anything */
    record Incoming(
            Executor executor,
            Receive receive,
            Spot into,
            long bytes,
            @Nullable Spot local,
            boolean first,
            int halvings)
            implements Receive.Fold {
        @Override
        public void accept(Memory source, long sourceOffset, long messageOffset, long length) {
            executor.fold(this, source, sourceOffset, messageOffset, length);
        }
    }

    @SuppressWarnings("ArrayRecordComponent") // Arrays, as every call walks them; rounds are never compared.
    record Round(Outgoing[] sends, Incoming[] receives, Local[] locals) {}

    final Round[] rounds;
    final long scratchBytes;
    final long bytesSent;
    final long bytesReceived;

    private final Executor executor;
    private final Members members;
    private final int elementBytes;

    CompiledSchedule(Schedule schedule, int elementBytes, Members members, Executor executor) {
        this.executor = executor;
        this.members = members;
        this.elementBytes = elementBytes;
        this.scratchBytes = schedule.scratchCount() * elementBytes;
        this.rounds = new Round[schedule.rounds().size()];
        long sent = 0;
        long received = 0;
        for (int i = 0; i < rounds.length; i++) {
            rounds[i] = compile(schedule.rounds().get(i));
            for (Outgoing outgoing : rounds[i].sends) {
                sent += outgoing.bytes;
            }
            for (Incoming incoming : rounds[i].receives) {
                received += incoming.bytes;
            }
        }
        this.bytesSent = sent;
        this.bytesReceived = received;
    }

    /** Lets go of the last call's buffers. */
    void forgetBuffers() {
        for (Round round : rounds) {
            for (Outgoing outgoing : round.sends) {
                outgoing.send.aim(Memory.EMPTY, 0, 0);
            }
            for (Incoming incoming : round.receives) {
                incoming.receive.aim(Memory.EMPTY, 0, 0);
                incoming.receive.foldOnDevice(null);
            }
        }
    }

    private Round compile(List<Step> steps) {
        List<Outgoing> sends = compileSends(steps);
        List<Incoming> receives = new ArrayList<>();
        List<Local> locals = new ArrayList<>();

        for (Step step : steps) {
            long bytes = step.count() * elementBytes;

            switch (step) {
                case Step.SendTo _ -> {}
                case Step.ReceiveFrom plain ->
                    receives.add(new Incoming(
                            executor,
                            receive(plain.peer()),
                            spot(plain, plain.into()),
                            bytes,
                            null,
                            false,
                            Halvings.NONE));
                case Step.ReceiveReduce fused ->
                    receives.add(new Incoming(
                            executor,
                            receive(fused.peer()),
                            spot(fused, fused.into()),
                            bytes,
                            spot(fused, fused.local()),
                            fused.incomingFirst(),
                            fused.halvings()));
                case Step.Copy copy ->
                    locals.add(new Local(spot(copy, copy.from()), null, spot(copy, copy.into()), bytes, Halvings.NONE));
                case Step.Reduce reduce ->
                    locals.add(new Local(
                            spot(reduce, reduce.left()),
                            spot(reduce, reduce.right()),
                            spot(reduce, reduce.into()),
                            bytes,
                            reduce.halvings()));
            }
        }
        return new Round(
                sends.toArray(new Outgoing[0]), receives.toArray(new Incoming[0]), locals.toArray(new Local[0]));
    }

    private List<Outgoing> compileSends(List<Step> steps) {
        Map<List<Long>, List<Step.SendTo>> byContent = new HashMap<>();
        for (Step step : steps) {
            if (step instanceof Step.SendTo send) {
                byContent.computeIfAbsent(content(send), _ -> new ArrayList<>()).add(send);
            }
        }
        List<Outgoing> sends = new ArrayList<>();
        for (Step step : steps) {
            if (step instanceof Step.SendTo send) {
                List<Step.SendTo> twins = byContent.getOrDefault(content(send), List.of());
                int contentIndex = twins.size() > 1 ? indexOfSame(steps, twins.getFirst()) : -1;
                Send transfer = new Send(executor, members.jobRank(send.peer()));
                sends.add(new Outgoing(transfer, spot(send, send.from()), send.count() * elementBytes, contentIndex));
            }
        }
        return sends;
    }

    @SuppressWarnings("ReferenceEquality") // A record's own equals costs start-up time.
    private static int indexOfSame(List<Step> steps, Step wanted) {
        int index = 0;
        while (steps.get(index) != wanted) {
            index++;
        }
        return index;
    }

    private List<Long> content(Step.SendTo send) {
        Spot from = spot(send, send.from());
        return List.of((long) from.role, from.offset, send.count());
    }

    private Receive receive(int peer) {
        return new Receive(executor, members.jobRank(peer));
    }

    /** An empty step may name the end of a buffer, which would lie outside it once the schedule is moved along. */
    @SuppressWarnings("EnumOrdinal") // Indexes the executor's buffers.
    private Spot spot(Step step, Place place) {
        return new Spot(place.role().ordinal(), step.count() == 0 ? 0 : place.offset() * elementBytes);
    }
}
