package io.p2pcomm.internal.collective;

import static io.p2pcomm.internal.collective.RankMemory.require;

import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.Step;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.BitSet;
import java.util.Iterator;
import java.util.function.IntFunction;

/**
 * Runs every rank's plan over links with no buffer at all: a message moves only while its send and its receive are both
 * in their ranks' current rounds. Time goes in ticks, in each of which all such messages move; local steps are free.
 */
final class Simulation {
    record Outcome(int rounds, long elementsSent, long elementsBetweenHosts) {}

    private final class Rank {
        final int number;
        final Plan plan;
        final RankMemory memory;
        /** The ranks known to have begun: as of the start of this round, and with this round's messages. */
        final BitSet heardOf = new BitSet();
        final BitSet hearing = new BitSet();
        Iterator<List<Step>> rounds = Collections.emptyIterator();
        long nextPass;
        int openMessages;

        Rank(int number, Plan plan) {
            this.number = number;
            this.plan = plan;
            memory = new RankMemory(job, number);
            hearing.set(number);
        }
    }

    /** One end of a message that waits for the other, and those behind it on its link. */
    private static final class Waiting {
        final Step step;
        Waiting next;

        Waiting(Step step) {
            this.step = step;
        }
    }

    private final Job job;
    private final boolean synchronises;
    private final List<Rank> ranks;
    private final Waiting[] links;
    private List<Rank> ready;
    private long elementsSent;
    private long elementsBetweenHosts;

    private Simulation(Job job, IntFunction<Plan> plans) {
        this.job = job;
        synchronises = job.operation() == Operation.BARRIER || job.operation() == Operation.FENCE;
        ranks = IntStream.range(0, job.size()).mapToObj(rank -> new Rank(rank, plans.apply(rank))).toList();
        links = new Waiting[job.size() * job.size()];
        ready = ranks;
    }

    /** Throws an {@link AssertionError} if the plans break a rule of {@link Schedule} or give a wrong result. */
    static Outcome check(Job job, IntFunction<Plan> plans) {
        return new Simulation(job, plans).run();
    }

    private Outcome run() {
        int ticks = -1;
        for (; !ready.isEmpty(); ticks++) {
            List<Rank> starting = ready;
            ready = new ArrayList<>();
            starting.forEach(this::advance);
        }
        ranks.forEach(rank -> require(rank.openMessages == 0, "deadlock at rank", rank.number));
        ranks.forEach(this::checkResult);
        return new Outcome(ticks, elementsSent, elementsBetweenHosts);
    }

    /** Starts a rank's rounds until one has messages. */
    private void advance(Rank rank) {
        if (synchronises) {
            rank.heardOf.or(rank.hearing);
        }
        while (rank.rounds.hasNext() || rank.nextPass < rank.plan.passes()) {
            if (!rank.rounds.hasNext()) {
                Schedule schedule = rank.plan.pass(rank.nextPass++);
                rank.memory.beginPass(schedule);
                rank.rounds = schedule.rounds().iterator();
            } else if (begin(rank, rank.rounds.next())) {
                return;
            }
        }
    }

    private boolean begin(Rank rank, List<Step> round) {
        rank.memory.checkRound(round);
        int messages = 0;
        for (int i = 0; i < round.size(); i++) {
            Step step = round.get(i);
            require(i == 0 || !(step instanceof Step.Send) || round.get(i - 1) instanceof Step.Send, "a late send", step);
            messages += step instanceof Step.Copy || step instanceof Step.Reduce ? 0 : 1;
        }
        rank.openMessages = messages;
        RankMemory memory = rank.memory;
        for (Step step : round) {
            switch (step) {
                case Step.Send send -> post(rank.number, send.peer(), step);
                case Step.Receive receive -> post(receive.peer(), rank.number, step);
                case Step.ReceiveReduce receive -> post(receive.peer(), rank.number, step);
                case Step.Copy(Place from, Place into, long count) -> {
                    for (int i = 0; i < count; i++) {
                        memory.set(into, i, memory.get(from, i));
                    }
                }
                case Step.Reduce(Place left, Place right, Place into, long count) -> {
                    for (int i = 0; i < count; i++) {
                        memory.set(into, i, memory.get(left, i).then(memory.get(right, i)));
                    }
                }
            }
        }
        return messages > 0;
    }

    private void post(int from, int to, Step step) {
        require(from != to, "a message to itself", step);
        int link = from * job.size() + to;
        Waiting first = links[link];
        if (first == null) {
            links[link] = new Waiting(step);
        } else if (first.step instanceof Step.Send == step instanceof Step.Send) {
            Waiting last = first;
            while (last.next != null) {
                last = last.next;
            }
            last.next = new Waiting(step);
        } else {
            links[link] = first.next;
            boolean sendWaited = first.step instanceof Step.Send;
            deliver(ranks.get(from), (Step.Send) (sendWaited ? first.step : step), ranks.get(to), sendWaited ? step : first.step);
        }
    }

    private void deliver(Rank sender, Step.Send send, Rank receiver, Step receive) {
        require(send.count() == receive.count(), "a message of the wrong length", receive);
        for (int i = 0; i < send.count(); i++) {
            Value incoming = sender.memory.get(send.from(), i);
            if (receive instanceof Step.ReceiveReduce reduce) {
                Value local = receiver.memory.get(reduce.local(), i);
                receiver.memory.set(reduce.into(), i, reduce.incomingFirst() ? incoming.then(local) : local.then(incoming));
            } else {
                receiver.memory.set(((Step.Receive) receive).into(), i, incoming);
            }
        }
        if (synchronises) {
            receiver.hearing.or(sender.heardOf);
        }
        elementsSent += send.count();
        if (!job.hosts().get(sender.number).equals(job.hosts().get(receiver.number))) {
            elementsBetweenHosts += send.count();
        }
        completeMessage(sender);
        completeMessage(receiver);
    }

    private void completeMessage(Rank rank) {
        if (--rank.openMessages == 0) {
            ready.add(rank);
        }
    }

    private void checkResult(Rank rank) {
        Rank first = ranks.getFirst();
        require(rank.plan.passes() == first.plan.passes(), "another number of passes at rank", rank.number);
        require(rank.plan.algorithm() == first.plan.algorithm(), "another algorithm at rank", rank.number);
        require(!synchronises || rank.heardOf.cardinality() == job.size(), "finishes before all began", rank.number);
        List<Value> actual = rank.memory.received();
        if (job.operation() == Operation.ALLREDUCE && rank.number > 0) {
            require(actual.equals(first.memory.received()), "other bits than rank 0's at rank", rank.number);
            return;
        }
        List<Value> expected = job.expected(rank.number);
        for (int i = 0; i < expected.size(); i++) {
            Value value = actual.get(i);
            require(value != null && value.operands() == expected.get(i).operands(), "a wrong result at rank", rank.number);
            require(!job.ordered() || value.order() == expected.get(i).order(), "operands out of order at rank", rank.number);
        }
    }
}
