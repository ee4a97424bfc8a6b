package io.p2pcomm.internal.collective;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.Role;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.Step;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/**
 * One rank's plan, checked for all that does not depend on other ranks, and flattened into ints: a thousand ranks'
 * schedules are millions of objects. Its buffers are runs of one array of cells, and really overlap in a call in place.
 */
final class Program {
    // The fields of an instruction. A round is a ROUND, whose COUNT is its number of messages, followed by its steps.
    static final int KIND = 0;
    static final int PEER = 1;
    static final int COUNT = 2;
    static final int LEFT = 3;
    static final int RIGHT = 4;
    static final int INTO = 5;
    /** For the simulation: the next instruction that waits on the same link. */
    static final int NEXT = 6;

    static final int WIDTH = 7;

    // The kinds. A SEND reads LEFT; the other two set INTO to LEFT, or to LEFT then RIGHT if there is a RIGHT.
    static final int ROUND = 0;
    static final int SEND = 1;
    static final int RECEIVE = 2;
    static final int LOCAL = 3;

    // Operands that are not cells.
    static final int NONE = -1;
    static final int INCOMING = -2;

    /** A length of -1 means that the rank has no such buffer, so that even an empty step on it is out of bounds. */
    private record Span(int start, int length) {
        int end() {
            return start + Math.max(length, 0);
        }
    }

    final Algorithm algorithm;
    final long passes;
    int[] code = new int[16 * WIDTH];
    int length;
    Value[] cells;

    private final Map<Role, Span> spans = new EnumMap<>(Role.class);
    private final int elementBytes;
    private final boolean recvIsInput;
    /** For each cell, the last round that wrote it, counting from 1. */
    private int[] writtenIn;

    private boolean[] defined;
    private int round;

    Program(Job job, int rank, Plan plan) {
        algorithm = plan.algorithm();
        passes = plan.passes();
        elementBytes = job.elementBytes();
        recvIsInput = job.operation() == Operation.BROADCAST && rank == job.root();
        int sendPastRecv = job.inPlace(rank) ? job.sendPastRecv(rank) : Math.max(job.recvCount(rank), 0);
        Span recv = new Span(Math.max(-sendPastRecv, 0), job.recvCount(rank));
        Span send = new Span(Math.max(sendPastRecv, 0), job.sendCount(rank));
        Span initial = new Span(Math.max(recv.end(), send.end()), job.hasInitial(rank) ? job.count() : -1);
        spans.putAll(Map.of(Role.RECV, recv, Role.SEND, send, Role.INITIAL, initial));
        cells = new Value[initial.end()];
        defined = new boolean[cells.length];
        fill(recvIsInput ? recv : send, rank);
        fill(initial, Job.INITIAL_RANK);
        for (long pass = 0; pass < passes; pass++) {
            Schedule schedule = plan.pass(pass);
            require(
                    schedule.scratchCount() * elementBytes <= Schedule.MAX_SCRATCH_BYTES,
                    "too much scratch space",
                    pass);
            Span scratch = new Span(initial.end(), (int) schedule.scratchCount());
            spans.put(Role.SCRATCH, scratch);
            cells = Arrays.copyOf(cells, Math.max(cells.length, scratch.end()));
            defined = Arrays.copyOf(Arrays.copyOf(defined, scratch.start), cells.length);
            writtenIn = new int[cells.length];
            schedule.rounds().forEach(this::addRound);
        }
    }

    private void fill(Span span, int rank) {
        for (int i = 0; i < span.length; i++) {
            cells[span.start + i] = Value.of(rank, i);
            defined[span.start + i] = true;
        }
    }

    private void addRound(List<Step> steps) {
        round++;
        int header = length;
        emit(ROUND, 0, 0, NONE, NONE, NONE);
        for (Step step : steps) {
            switch (step) {
                case Step.SendTo s -> {
                    require(code[length - WIDTH + KIND] <= SEND, "a send after other steps", s);
                    emit(SEND, s.peer(), s.count(), locate(s.from(), s), NONE, NONE);
                }
                case Step.ReceiveFrom s -> emit(RECEIVE, s.peer(), s.count(), INCOMING, NONE, write(s.into(), s));
                case Step.ReceiveReduce s
                when s.incomingFirst() ->
                    emit(RECEIVE, s.peer(), s.count(), INCOMING, locate(s.local(), s), write(s.into(), s));
                case Step.ReceiveReduce s ->
                    emit(RECEIVE, s.peer(), s.count(), locate(s.local(), s), INCOMING, write(s.into(), s));
                case Step.Copy s -> emit(LOCAL, 0, s.count(), locate(s.from(), s), NONE, write(s.into(), s));
                case Step.Reduce s ->
                    emit(LOCAL, 0, s.count(), locate(s.left(), s), locate(s.right(), s), write(s.into(), s));
            }
        }
        for (int at = header + WIDTH; at < length; at += WIDTH) {
            checkRead(at, code[at + LEFT], steps);
            checkRead(at, code[at + RIGHT], steps);
            code[header + COUNT] += code[at + KIND] == LOCAL ? 0 : 1;
        }
        for (int at = header + WIDTH; at < length; at += WIDTH) {
            if (code[at + KIND] != SEND) {
                Arrays.fill(defined, code[at + INTO], code[at + INTO] + code[at + COUNT], true);
            }
        }
    }

    private void emit(int kind, int peer, long count, int left, int right, int into) {
        if (length == code.length) {
            code = Arrays.copyOf(code, 2 * length);
        }
        code[length + KIND] = kind;
        code[length + PEER] = peer;
        code[length + COUNT] = (int) count;
        code[length + LEFT] = left;
        code[length + RIGHT] = right;
        code[length + INTO] = into;
        length += WIDTH;
    }

    private int write(Place into, Step step) {
        require(into.role() == Role.SCRATCH || (into.role() == Role.RECV && !recvIsInput), "writes an input", step);
        int first = locate(into, step);
        for (int cell = first; cell < first + step.count(); cell++) {
            require(writtenIn[cell] < round, "two steps of a round write one element", step);
            writtenIn[cell] = round;
        }
        return first;
    }

    private void checkRead(int at, int first, List<Step> steps) {
        boolean reducedInPlace = code[at + RIGHT] != NONE && first == code[at + INTO];
        for (int cell = first; first >= 0 && cell < first + code[at + COUNT]; cell++) {
            require(reducedInPlace || writtenIn[cell] < round, "reads what its round writes", steps);
            require(defined[cell], "reads what was never written", steps);
        }
    }

    private int locate(Place place, Step step) {
        Span span = spans.get(place.role());
        require(
                place.offset() >= 0 && step.count() >= 0 && place.offset() + step.count() <= span.length,
                "goes outside its buffer",
                step);
        return span.start + (int) place.offset();
    }

    List<Value> received() {
        Span recv = spans.get(Role.RECV);
        return Arrays.asList(cells).subList(recv.start, recv.end());
    }

    static void require(boolean condition, String fault, Object where) {
        if (!condition) {
            throw new AssertionError(fault + ": " + where);
        }
    }
}
