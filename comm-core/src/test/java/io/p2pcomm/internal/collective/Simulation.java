package io.p2pcomm.internal.collective;

import static io.p2pcomm.internal.collective.Program.COUNT;
import static io.p2pcomm.internal.collective.Program.INCOMING;
import static io.p2pcomm.internal.collective.Program.INTO;
import static io.p2pcomm.internal.collective.Program.KIND;
import static io.p2pcomm.internal.collective.Program.LEFT;
import static io.p2pcomm.internal.collective.Program.LOCAL;
import static io.p2pcomm.internal.collective.Program.NEXT;
import static io.p2pcomm.internal.collective.Program.NONE;
import static io.p2pcomm.internal.collective.Program.PEER;
import static io.p2pcomm.internal.collective.Program.RECEIVE;
import static io.p2pcomm.internal.collective.Program.RIGHT;
import static io.p2pcomm.internal.collective.Program.ROUND;
import static io.p2pcomm.internal.collective.Program.SEND;
import static io.p2pcomm.internal.collective.Program.WIDTH;
import static io.p2pcomm.internal.collective.Program.require;

import io.p2pcomm.internal.schedule.Operation;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Runs every rank's plan over links with no buffer at all: a message moves only while its send and its receive are both
 * in their ranks' current rounds. Time goes in ticks, in each of which all such messages move; local steps are free.
 */
final class Simulation {
    record Outcome(int rounds, long elementsSent, long elementsBetweenHosts) {}

    private final Job job;
    private final int size;
    private final int[] hosts;
    private final Program[] programs;
    private final int[] nextRound;
    private final int[] openMessages;
    /** For each link, the first instruction that waits on it: its position in the sender, or minus that in the receiver. */
    private final int[] links;

    private final boolean synchronises;
    /** For each rank, those that it knows to have begun: as its round began, and counting that round's messages. */
    private final BitSet[] heardOf;

    private final BitSet[] hearing;

    private BitSet ready = new BitSet();
    private long elementsSent;
    private long elementsBetweenHosts;

    private Simulation(Job job, IntFunction<Plan> plans) {
        this.job = job;
        size = job.size();
        hosts = job.hosts().stream().mapToInt(Integer::intValue).toArray();
        programs = new Program[size];
        nextRound = new int[size];
        openMessages = new int[size];
        links = new int[size * size];
        synchronises = job.operation() == Operation.BARRIER || job.operation() == Operation.FENCE;
        heardOf = new BitSet[size];
        hearing = new BitSet[size];
        for (int rank = 0; rank < size; rank++) {
            programs[rank] = new Program(job, rank, plans.apply(rank));
            heardOf[rank] = new BitSet();
            hearing[rank] = new BitSet();
            hearing[rank].set(rank);
        }
    }

    /** Throws an {@link AssertionError} if the plans break a rule of {@link Schedule} or give a wrong result. */
    static Outcome check(Job job, IntFunction<Plan> plans) {
        return new Simulation(job, plans).run();
    }

    /** As {@link #check}, but returns what each rank received. */
    static List<List<Value>> results(Job job, IntFunction<Plan> plans) {
        Simulation simulation = new Simulation(job, plans);
        simulation.run();
        return Arrays.stream(simulation.programs).map(Program::received).toList();
    }

    private Outcome run() {
        int ticks = -1;
        for (ready.set(0, size); !ready.isEmpty(); ticks++) {
            BitSet starting = ready;
            ready = new BitSet();
            starting.stream().forEach(this::advance);
        }
        IntStream.range(0, size).forEach(rank -> require(openMessages[rank] == 0, "deadlock at rank", rank));
        IntStream.range(0, size).forEach(this::checkResult);
        return new Outcome(ticks, elementsSent, elementsBetweenHosts);
    }

    /** Starts a rank's rounds until one has messages. */
    private void advance(int rank) {
        if (synchronises) {
            heardOf[rank].or(hearing[rank]);
        }
        Program program = programs[rank];
        int[] code = program.code;
        int at = nextRound[rank];
        for (int messages = 0; at < program.length && (messages == 0 || code[at + KIND] != ROUND); at += WIDTH) {
            switch (code[at + KIND]) {
                case ROUND -> {
                    messages = code[at + COUNT];
                    openMessages[rank] = messages;
                }
                case SEND -> post(rank, code[at + PEER], at);
                case RECEIVE -> post(code[at + PEER], rank, -at);
                case LOCAL -> compute(program, at, program, NONE);
                default -> throw new IllegalStateException();
            }
        }
        nextRound[rank] = at;
    }

    private void post(int from, int to, int end) {
        require(from != to, "a message to itself", programs[from].algorithm);
        int first = links[from * size + to];
        int[] waiter = programs[first > 0 ? from : to].code;
        if (first == 0) {
            links[from * size + to] = end;
        } else if ((first > 0) == (end > 0)) {
            int last = Math.abs(first);
            while (waiter[last + NEXT] != 0) {
                last = Math.abs(waiter[last + NEXT]);
            }
            waiter[last + NEXT] = end;
        } else {
            links[from * size + to] = waiter[Math.abs(first) + NEXT];
            deliver(from, Math.max(first, end), to, -Math.min(first, end));
        }
    }

    private void deliver(int from, int send, int to, int receive) {
        Program sender = programs[from];
        int count = sender.code[send + COUNT];
        require(count == programs[to].code[receive + COUNT], "a message of the wrong length", sender.algorithm);
        compute(programs[to], receive, sender, sender.code[send + LEFT]);
        if (synchronises) {
            hearing[to].or(heardOf[from]);
        }
        elementsSent += count;
        elementsBetweenHosts += hosts[from] == hosts[to] ? 0 : count;
        ready.set(from, --openMessages[from] == 0);
        ready.set(to, --openMessages[to] == 0);
    }

    private static void compute(Program program, int at, Program sender, int message) {
        int left = program.code[at + LEFT];
        int right = program.code[at + RIGHT];
        for (int i = 0; i < program.code[at + COUNT]; i++) {
            Value value = left == INCOMING ? sender.cells[message + i] : program.cells[left + i];
            if (right != NONE) {
                value = value.then(right == INCOMING ? sender.cells[message + i] : program.cells[right + i]);
            }
            program.cells[program.code[at + INTO] + i] = value;
        }
    }

    private void checkResult(int rank) {
        require(programs[rank].passes == programs[0].passes, "another number of passes at rank", rank);
        require(programs[rank].algorithm == programs[0].algorithm, "another algorithm at rank", rank);
        require(!synchronises || heardOf[rank].cardinality() == size, "finishes before all began", rank);
        List<Value> actual = programs[rank].received();
        if (rank > 0
                && Set.of(Operation.ALLREDUCE, Operation.ALLGATHER, Operation.FENCE)
                        .contains(Planner.family(job.operation()))) {
            require(actual.equals(programs[0].received()), "other bits than rank 0's at rank", rank);
            return;
        }
        List<Value> expected = job.expected(rank);
        for (int i = 0; i < expected.size(); i++) {
            Value value = actual.get(i);
            if (value == null || value.operands() != expected.get(i).operands()) {
                throw new AssertionError("a wrong result at rank " + rank + ", element " + i);
            }
            if (job.ordered() && value.order() != expected.get(i).order()) {
                throw new AssertionError("operands out of order at rank " + rank + ", element " + i);
            }
        }
    }
}
