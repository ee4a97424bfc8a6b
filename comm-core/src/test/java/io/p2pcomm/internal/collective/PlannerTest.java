package io.p2pcomm.internal.collective;

import static io.p2pcomm.internal.collective.Call.RECV;
import static io.p2pcomm.internal.collective.Call.SEND;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.schedule.Step;
import io.p2pcomm.internal.schedule.Topology;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class PlannerTest {
    private static final List<Integer> TWO_ON_ONE_HOST = List.of(0, 0);

    @ParameterizedTest
    @EnumSource
    void ranksAgreeOnAChoiceThatWorks(Operation operation) {
        Random random = new Random(5);
        boolean rooted = Set.of(Operation.BROADCAST, Operation.REDUCE, Operation.GATHER, Operation.SCATTER)
                .contains(operation);
        for (int trial = 0; trial < 100; trial++) {
            int size = 1 + random.nextInt(12);
            int inPlaceRanks = random.nextInt();
            boolean crowded = random.nextBoolean();
            Job job = new Job(
                    operation,
                    AlgorithmsTest.hosts(size, random),
                    1 << random.nextInt(19),
                    random.nextInt(7),
                    true,
                    rooted ? random.nextInt(size) : Shape.NO_ROOT,
                    random.nextBoolean(),
                    rank -> (inPlaceRanks >> rank & 1) == 1,
                    random.nextBoolean());
            Simulation.check(
                    job, rank -> new Planner(new Topology(rank, job.hosts(), crowded), Set.of()).plan(job.shape(rank)));
        }
    }

    @Test
    void aShortAllreduceOfTwoRanksIsOneExchange() {
        assertEquals(
                List.of(List.of(
                        new Step.SendTo(0, SEND, 2),
                        new Step.ReceiveReduce(0, SEND, RECV, 2, true, Halvings.of(1, 1)))),
                plan(1, TWO_ON_ONE_HOST, Operation.ALLREDUCE, 2).pass(0).rounds());
    }

    @Test
    void anAllgatherOfTwoRanksIsOneExchangeAndACopy() {
        assertEquals(
                List.of(List.of(
                        new Step.SendTo(1, SEND, 2),
                        new Step.ReceiveFrom(1, RECV.plus(2), 2),
                        new Step.Copy(SEND, RECV, 2))),
                plan(0, TWO_ON_ONE_HOST, Operation.ALLGATHER, 2).pass(0).rounds());
    }

    @Test
    void aLongAllreduceHasNoLocalStepAndNoScratchSpace() {
        for (List<Integer> hosts :
                List.of(TWO_ON_ONE_HOST, List.of(0, 0, 0), List.of(0, 1, 2, 3, 4), List.of(0, 0, 1, 1, 2))) {
            for (int rank = 0; rank < hosts.size(); rank++) {
                Plan plan = plan(rank, hosts, Operation.ALLREDUCE, 1 << 24);
                assertEquals(1, plan.passes());
                Schedule schedule = plan.pass(0);
                assertEquals(0, schedule.scratchCount());
                assertFalse(schedule.rounds().stream()
                        .flatMap(List::stream)
                        .anyMatch(step -> step instanceof Step.Copy || step instanceof Step.Reduce));
            }
        }
    }

    @Test
    void severalRanksOnSeveralHostsGoHierarchical() {
        List<Integer> hosts = List.of(0, 0, 1, 1);
        assertEquals(
                Algorithm.ALLGATHER_HIERARCHICAL,
                plan(0, hosts, Operation.ALLGATHER, 1 << 20).algorithm());
        assertEquals(
                Algorithm.ALLREDUCE_HIERARCHICAL,
                plan(0, hosts, Operation.ALLREDUCE, 1 << 20).algorithm());
    }

    @Test
    void offsetsGoPastTheRangeOfAnInt() {
        long count = 3L << 31;
        List<Step> round = plan(0, TWO_ON_ONE_HOST, Operation.ALLGATHER, count)
                .pass(0)
                .rounds()
                .getFirst();
        assertEquals(new Step.ReceiveFrom(1, RECV.plus(count), count), round.get(1));

        Plan reduce = plan(0, TWO_ON_ONE_HOST, Operation.PREFIX_SUM, count + 1);
        assertEquals(
                new Step.SendTo(1, SEND.plus(count), 1),
                reduce.pass(reduce.passes() - 1).rounds().getFirst().getFirst());
    }

    @Test
    void aBarrierWithARootIsAllToOneWhateverIsForced() {
        Planner planner =
                new Planner(new Topology(0, List.of(0, 0, 0), false), Set.of(Algorithm.BARRIER_DISSEMINATION));
        Plan plan = planner.plan(new Shape(Operation.BARRIER, 0, 0, 2, false, false, false, List.of(), List.of()));
        assertEquals(Algorithm.BARRIER_ALL_TO_ONE, plan.algorithm());
        assertEquals(2, ((Step.SendTo) plan.pass(0).rounds().getFirst().getFirst()).peer());
    }

    @Test
    @SuppressWarnings("EnumOrdinal") // Ordinals are what ranks compare.
    void aForcedAlgorithmAppliesToItsOperationsOnly() {
        Planner planner = new Planner(
                new Topology(0, TWO_ON_ONE_HOST, false),
                Set.of(Algorithm.ALLGATHER_RING, Algorithm.REDUCE_SCATTER_DIRECT));
        assertEquals(Algorithm.ALLGATHER_RING, Algorithm.values()[planner.forcedOrdinal(Operation.ALLGATHERV)]);
        assertEquals(
                Algorithm.REDUCE_SCATTER_DIRECT, Algorithm.values()[planner.forcedOrdinal(Operation.REDUCE_SCATTER)]);
        assertEquals(-1, planner.forcedOrdinal(Operation.REDUCE));
        assertEquals(-1, planner.forcedOrdinal(Operation.FENCE));
    }

    @Test
    void twoAlgorithmsForOneOperationAreRefusedByName() {
        Topology alone = new Topology(0, List.of(0), false);
        Set<Algorithm> both = EnumSet.of(Algorithm.ALLGATHER_RING, Algorithm.ALLGATHER_BRUCK);
        String message = assertThrows(IllegalArgumentException.class, () -> new Planner(alone, both))
                .getMessage();
        assertTrue(message.contains("ALLGATHER_RING and ALLGATHER_BRUCK"), message);
    }

    private static Plan plan(int rank, List<Integer> hosts, Operation operation, long count) {
        return new Planner(new Topology(rank, hosts, false), Set.of())
                .plan(new Shape(operation, 4, count, Shape.NO_ROOT, false, false, false, List.of(), List.of()));
    }
}
