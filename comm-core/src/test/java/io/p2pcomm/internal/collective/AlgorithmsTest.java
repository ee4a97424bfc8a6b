package io.p2pcomm.internal.collective;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.schedule.Step;
import io.p2pcomm.internal.schedule.Topology;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Every algorithm in a {@link Simulation}, against a sequential reference and its documented cost. */
class AlgorithmsTest {
    private static final Set<Operation> ROOTED =
            Set.of(Operation.BROADCAST, Operation.REDUCE, Operation.GATHER, Operation.SCATTER);
    private static final Set<Operation> SEGMENTED =
            Set.of(Operation.REDUCE, Operation.ALLREDUCE, Operation.REDUCE_SCATTER, Operation.PREFIX_SUM);
    private static final Set<Algorithm> IN_PARTS = Set.of(
            Algorithm.ALLREDUCE_REDUCE_SCATTER_ALLGATHER,
            Algorithm.ALLREDUCE_RING,
            Algorithm.ALLREDUCE_HIERARCHICAL,
            Algorithm.REDUCE_SCATTER_PAIRWISE);
    private static final List<IntPredicate> IN_PLACE =
            List.of(_ -> false, _ -> true, rank -> rank % 2 == 0, rank -> rank % 3 == 1);

    /** Elements so large that two make a segment, so that a few take several passes. */
    private static final int HUGE_ELEMENT = (int) Plans.SEGMENT_BYTES / 2;

    static Stream<Algorithm> rooted() {
        return Arrays.stream(Algorithm.values()).filter(algorithm -> root(algorithm, 0) == 0);
    }

    static Stream<Algorithm> reductions() {
        return Arrays.stream(Algorithm.values()).filter(algorithm -> SEGMENTED.contains(Planner.operation(algorithm)));
    }

    @ParameterizedTest
    @EnumSource
    @Execution(ExecutionMode.CONCURRENT)
    void isRightForUpTo64Ranks(Algorithm algorithm) {
        Random random = new Random(1);
        for (Operation operation : operations(algorithm)) {
            for (int size = 1; size <= 64; size++) {
                for (int variant : variants(size)) {
                    int count = size <= 12 && random.nextInt(6) == 0
                            ? 0
                            : 1 + random.nextInt(splitsBuffer(operation) ? 2 * size : 2);
                    check(
                            algorithm,
                            new Job(
                                    operation,
                                    hosts(size, random),
                                    Float.BYTES,
                                    count,
                                    random.nextBoolean(),
                                    root(algorithm, random.nextInt(size)),
                                    variant < 4,
                                    IN_PLACE.get(variant % 4),
                                    random.nextBoolean()));
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    @Execution(ExecutionMode.CONCURRENT)
    @Tag("slow")
    void isRightFor1000Ranks(Algorithm algorithm) {
        List<Integer> hosts =
                IntStream.range(0, 1000).mapToObj(rank -> rank / 8).toList();
        for (Operation operation : operations(algorithm)) {
            // These two have their namesakes' schedules, and a million messages take a while.
            if (operation != Operation.ALLGATHER && operation != Operation.ALLTOALLV) {
                boolean ordered = algorithm != Algorithm.ALLREDUCE_RING; // With order, half of it is another algorithm.
                int count = switch (algorithm) {
                    case BROADCAST_SCATTER_ALLGATHER, ALLREDUCE_REDUCE_SCATTER_ALLGATHER, ALLREDUCE_RING -> 50;
                    case FENCE_MIXED -> 0; // With data it is FENCE_RING.
                    default -> 1;
                };
                check(
                        algorithm,
                        new Job(
                                operation,
                                hosts,
                                Float.BYTES,
                                count,
                                true,
                                root(algorithm, 617),
                                ordered,
                                IN_PLACE.get(2),
                                true));
            }
        }
    }

    @ParameterizedTest
    @MethodSource("rooted")
    void isRightForEveryRoot(Algorithm algorithm) {
        Random random = new Random(2);
        for (int size = 1; size <= 12; size++) {
            for (int root = 0; root < size; root++) {
                for (IntPredicate inPlace : IN_PLACE.subList(0, 2)) {
                    check(
                            algorithm,
                            new Job(
                                    Planner.operation(algorithm),
                                    hosts(size, random),
                                    1,
                                    size + 1,
                                    false,
                                    root(algorithm, root),
                                    true,
                                    inPlace,
                                    false));
                }
            }
        }
    }

    @ParameterizedTest
    @MethodSource("reductions")
    @Tag("slow")
    void isRightInSeveralPasses(Algorithm algorithm) {
        Random random = new Random(3);
        for (Operation operation : operations(algorithm)) {
            for (int size = 1; size <= 17; size++) {
                for (int variant : variants(size)) {
                    Job job = new Job(
                            operation,
                            hosts(size, random),
                            HUGE_ELEMENT,
                            4 * size + 1 + random.nextInt(3),
                            false,
                            root(algorithm, random.nextInt(size)),
                            variant < 4,
                            IN_PLACE.get(variant % 4),
                            random.nextBoolean());
                    Plan plan = check(algorithm, job);
                    if (IN_PARTS.contains(plan.algorithm()) && !job.ordered()) {
                        assertEquals(1, plan.passes());
                        assertEquals(0, plan.pass(0).scratchCount());
                    } else {
                        assertTrue(plan.passes() > 2);
                        assertPassesRepeat(plan);
                    }
                }
            }
        }
    }

    /** The engine compiles the first and the last pass alone, and moves the first along the buffers. */
    private static void assertPassesRepeat(Plan plan) {
        for (long pass = 1; pass < plan.passes() - 1; pass++) {
            long shift = pass * plan.stride();
            String moved = Pattern.compile("(SEND|RECV|INITIAL), offset=([0-9]+)")
                    .matcher(plan.pass(0).toString())
                    .replaceAll(place -> place.group(1) + ", offset=" + (Long.parseLong(place.group(2)) + shift));
            assertEquals(
                    withoutEmptySteps(moved), withoutEmptySteps(plan.pass(pass).toString()));
        }
    }

    /** Where a step of no elements points does not matter. */
    private static String withoutEmptySteps(String schedule) {
        return schedule.replaceAll("(\\w+=Place\\[[^]]*], )+count=0\\b", "count=0");
    }

    @ParameterizedTest
    @MethodSource("reductions")
    void theLengthOfASegmentChangesNoResult(Algorithm algorithm) {
        Random random = new Random(6);
        int elementBytes = 64 << 10;
        for (int size = 2; size <= 9; size++) {
            for (boolean ordered : new boolean[] {false, true}) {
                Job job = new Job(
                        Planner.operation(algorithm),
                        hosts(size, random),
                        elementBytes,
                        5 * size + random.nextInt(size),
                        false,
                        root(algorithm, 1),
                        ordered,
                        IN_PLACE.get(2),
                        false);
                List<List<List<Value>>> results = IntStream.of(1, 3, 64)
                        .mapToObj(segment -> Simulation.results(
                                job,
                                rank -> new Planner(
                                                new Topology(rank, job.hosts(), false),
                                                Set.of(algorithm),
                                                (long) segment * elementBytes)
                                        .plan(job.shape(rank))))
                        .toList();
                assertEquals(1, Set.copyOf(results).size(), job::toString);
            }
        }
    }

    @ParameterizedTest
    @MethodSource("reductions")
    void keepsToTheMemoryLimitsFor1024RanksAndATerabyte(Algorithm algorithm) {
        List<Integer> hosts =
                IntStream.range(0, 1024).mapToObj(rank -> rank / 32).toList();
        for (int rank : new int[] {0, 1, 2, 511, 1022, 1023}) {
            Shape shape = new Shape(
                    Planner.operation(algorithm),
                    8,
                    1L << 37,
                    root(algorithm, 0),
                    true,
                    true,
                    false,
                    List.of(),
                    List.of());
            Plan plan = new Planner(new Topology(rank, hosts, false), Set.of(algorithm)).plan(shape);
            for (Schedule schedule : List.of(plan.pass(0), plan.pass(plan.passes() - 1))) {
                assertTrue(schedule.scratchCount() * 8 <= Schedule.MAX_SCRATCH_BYTES);
                for (List<Step> round : schedule.rounds()) {
                    long incoming = round.stream()
                            .filter(Step.ReceiveReduce.class::isInstance)
                            .mapToLong(Step::count)
                            .sum();
                    assertTrue(incoming * 8 <= 8 << 20);
                }
            }
        }
    }

    @Test
    void hierarchicalAllreduceInLanesIsRightAtItsDocumentedCost() {
        Random random = new Random(4);
        int elementBytes = (int) Plans.SEGMENT_BYTES / 64;
        for (int size = 1; size <= 64; size++) {
            for (int variant : variants(size)) {
                check(
                        Algorithm.ALLREDUCE_HIERARCHICAL,
                        new Job(
                                Operation.ALLREDUCE,
                                hosts(size, random),
                                elementBytes,
                                33 + random.nextInt(32),
                                false,
                                Shape.NO_ROOT,
                                variant < 4,
                                IN_PLACE.get(variant % 4),
                                false));
            }
        }
        List<Integer> hosts =
                IntStream.range(0, 1000).mapToObj(rank -> rank / 8).toList();
        check(
                Algorithm.ALLREDUCE_HIERARCHICAL,
                new Job(
                        Operation.ALLREDUCE,
                        hosts,
                        elementBytes,
                        64,
                        false,
                        Shape.NO_ROOT,
                        true,
                        IN_PLACE.get(2),
                        false));
    }

    /** Variants 0 to 3 are ordered, and 4 to 7 not, each with the four {@link #IN_PLACE}s. Larger groups take turns. */
    private static int[] variants(int size) {
        return size <= 12 ? IntStream.range(0, 8).toArray() : new int[] {size % 7};
    }

    /** Returns rank 0's plan. */
    private static Plan check(Algorithm algorithm, Job job) {
        IntFunction<Plan> plans =
                rank -> new Planner(new Topology(rank, job.hosts(), false), Set.of(algorithm)).plan(job.shape(rank));
        Plan plan = plans.apply(0);
        try {
            Simulation.Outcome outcome = Simulation.check(job, plans);
            assertTrue(plan.algorithm() == algorithm || mayStandIn(algorithm, job), "the forced algorithm runs");
            Cost cost = Cost.of(plan.algorithm(), job);
            assertEquals(cost.elements(), outcome.elementsSent(), "elements sent");
            if (plan.passes() == 1 && cost.rounds() != Cost.UNDOCUMENTED) {
                assertEquals(cost.rounds(), outcome.rounds(), "rounds");
            }
            if (!SEGMENTED.contains(Planner.operation(algorithm))) {
                assertEquals(1, plan.passes(), "passes");
                assertEquals(0, plan.pass(0).scratchCount(), "scratch space");
            }
            if (plan.algorithm() == Algorithm.ALLGATHER_HIERARCHICAL) {
                assertEquals(
                        (job.hostCount() - 1L) * job.recvCount(0), outcome.elementsBetweenHosts(), "between hosts");
            } else if (plan.algorithm() == Algorithm.ALLREDUCE_HIERARCHICAL) {
                assertEquals(Cost.allreduceBetweenHosts(job), outcome.elementsBetweenHosts(), "between hosts");
            }
        } catch (AssertionError e) {
            throw new AssertionError(
                    algorithm + ": " + e.getMessage() + ", with " + job.size() + " ranks in " + job, e);
        }
        return plan;
    }

    private static boolean mayStandIn(Algorithm forced, Job job) {
        long runs = IntStream.range(0, job.size())
                .filter(rank ->
                        rank == 0 || !job.hosts().get(rank).equals(job.hosts().get(rank - 1)))
                .count();
        return (forced == Algorithm.ALLREDUCE_HYPERCUBE && Integer.bitCount(job.size()) > 1)
                || (forced == Algorithm.ALLREDUCE_HIERARCHICAL && job.ordered() && runs > job.hostCount());
    }

    private static List<Operation> operations(Algorithm algorithm) {
        return Arrays.stream(Operation.values())
                .filter(operation -> Planner.family(operation) == Planner.operation(algorithm))
                .toList();
    }

    private static boolean splitsBuffer(Operation operation) {
        return operation == Operation.BROADCAST || operation == Operation.ALLREDUCE;
    }

    private static int root(Algorithm algorithm, int root) {
        return ROOTED.contains(Planner.operation(algorithm)) || algorithm == Algorithm.BARRIER_ALL_TO_ONE
                ? root
                : Shape.NO_ROOT;
    }

    /** Hosts that are consecutive or interleaved, even or uneven, and not always numbered in order. */
    static List<Integer> hosts(int size, Random random) {
        int n = 1 + random.nextInt(Math.min(size, 8));
        IntStream ranks = IntStream.range(0, size);
        IntStream hosts = switch (random.nextInt(6)) {
            case 0 -> ranks.map(rank -> -rank / n);
            case 1 -> ranks.map(rank -> rank % n);
            case 2 -> ranks.map(_ -> random.nextInt(n));
            case 3 -> ranks.map(_ -> random.nextInt(n)).sorted();
            case 4 -> ranks.map(rank -> rank * n / size);
            default -> ranks;
        };
        return hosts.boxed().toList();
    }
}
