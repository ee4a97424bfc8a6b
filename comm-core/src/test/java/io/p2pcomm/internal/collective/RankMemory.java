package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.Role;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.Step;
import java.util.Arrays;
import java.util.List;

/** One simulated rank's buffers, which really overlap when its call is in place, and the rules for touching them. */
final class RankMemory {
    private final int[] starts = new int[Role.values().length];
    private final int[] lengths = new int[Role.values().length];
    private final int elementBytes;
    private final boolean recvIsReadOnly;
    private Value[] cells;
    private Step[] writers;

    RankMemory(Job job, int rank) {
        elementBytes = job.elementBytes();
        recvIsReadOnly = job.operation() == Operation.BROADCAST && rank == job.root();
        int sendCount = job.sendCount(rank);
        int recvCount = job.recvCount(rank);
        int sendPastRecv = job.inPlace(rank) ? job.sendPastRecv(rank) : Math.max(recvCount, 0);
        define(Role.RECV, Math.max(-sendPastRecv, 0), recvCount);
        define(Role.SEND, Math.max(sendPastRecv, 0), sendCount);
        define(Role.INITIAL, Math.max(end(Role.RECV), end(Role.SEND)), job.hasInitial(rank) ? job.count() : -1);
        define(Role.SCRATCH, end(Role.INITIAL), 0);
        cells = new Value[end(Role.SCRATCH)];
        Role input = recvIsReadOnly ? Role.RECV : Role.SEND;
        for (int i = 0; i < length(input); i++) {
            cells[start(input) + i] = Value.of(rank, i);
        }
        for (int i = 0; i < length(Role.INITIAL); i++) {
            cells[start(Role.INITIAL) + i] = Job.initialValue(i);
        }
    }

    /** Gives a pass its scratch space, with nothing left in it from the last. */
    void beginPass(Schedule schedule) {
        require(schedule.scratchCount() * elementBytes <= Schedule.MAX_SCRATCH_BYTES, "too much scratch space", "");
        define(Role.SCRATCH, start(Role.SCRATCH), (int) schedule.scratchCount());
        cells = Arrays.copyOf(Arrays.copyOf(cells, start(Role.SCRATCH)), end(Role.SCRATCH));
        writers = new Step[cells.length];
    }

    /** Checks that a round's steps can run in any order. */
    void checkRound(List<Step> round) {
        long incoming = 0;
        for (Step step : round) {
            markWrite(step, step);
            incoming += step instanceof Step.ReceiveReduce ? step.count() * elementBytes : 0;
        }
        require(incoming <= Schedule.MAX_INCOMING_REDUCE_BYTES, "too much to reduce in one round", round);
        for (Step step : round) {
            switch (step) {
                case Step.Send send -> checkRead(step, send.from());
                case Step.Receive _ -> {}
                case Step.ReceiveReduce reduce -> checkRead(step, reduce.local());
                case Step.Copy copy -> checkRead(step, copy.from());
                case Step.Reduce reduce -> {
                    checkRead(step, reduce.left());
                    checkRead(step, reduce.right());
                }
            }
        }
        for (Step step : round) {
            markWrite(step, null);
        }
    }

    private static Place target(Step step) {
        return switch (step) {
            case Step.Send _ -> null;
            case Step.Receive receive -> receive.into();
            case Step.ReceiveReduce reduce -> reduce.into();
            case Step.Copy copy -> copy.into();
            case Step.Reduce reduce -> reduce.into();
        };
    }

    private void markWrite(Step step, Step writer) {
        Place into = target(step);
        if (into == null) {
            return;
        }
        require(into.role() == Role.SCRATCH || (into.role() == Role.RECV && !recvIsReadOnly), "writes an input", step);
        int first = locate(into, step);
        for (int cell = first; cell < first + step.count(); cell++) {
            require(writer == null || writers[cell] == null, "two steps of a round write one element", step);
            writers[cell] = writer;
        }
    }

    private void checkRead(Step step, Place from) {
        int first = locate(from, step);
        boolean ontoItself = (step instanceof Step.Reduce || step instanceof Step.ReceiveReduce) && from.equals(target(step));
        for (int cell = first; cell < first + step.count(); cell++) {
            require(ontoItself || writers[cell] == null, "reads what its round writes", step);
            require(cells[cell] != null, "reads what was never written", step);
        }
    }

    private int locate(Place place, Step step) {
        require(place.offset() >= 0 && step.count() >= 0 && place.offset() + step.count() <= length(place.role()),
                "goes outside its buffer", step);
        return start(place.role()) + (int) place.offset();
    }

    Value get(Place place, int index) {
        return cells[start(place.role()) + (int) place.offset() + index];
    }

    void set(Place place, int index, Value value) {
        cells[start(place.role()) + (int) place.offset() + index] = value;
    }

    List<Value> received() {
        return Arrays.asList(cells).subList(start(Role.RECV), end(Role.RECV));
    }

    @SuppressWarnings("EnumOrdinal")
    private void define(Role role, int start, int length) {
        starts[role.ordinal()] = start;
        lengths[role.ordinal()] = length;
    }

    @SuppressWarnings("EnumOrdinal")
    private int start(Role role) {
        return starts[role.ordinal()];
    }

    /** Negative for a buffer that the rank does not have, so that even an empty step on it is out of bounds. */
    @SuppressWarnings("EnumOrdinal")
    private int length(Role role) {
        return lengths[role.ordinal()];
    }

    private int end(Role role) {
        return start(role) + Math.max(length(role), 0);
    }

    static void require(boolean condition, String fault, Object where) {
        if (!condition) {
            throw new AssertionError(fault + ": " + where);
        }
    }
}
