package io.p2pcomm;

import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.testing.Buffers;
import io.p2pcomm.testing.Contract;
import io.p2pcomm.testing.Link;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Every operation by algorithm, link, number of ranks and size, blocking and async, on every kind of host memory. */
class ContractTest {
    /**
     * In bytes: a ring's inline payload; the table's short messages; TCP's copied payload, and lending; an in-memory frame
     * and the table's long messages; a ring's slot and the eager limit; reading the sender's process; a TCP frame and a reduction's segment.
     */
    private static final int[] THRESHOLDS = {2 << 10, 4 << 10, 16 << 10, 64 << 10, 128 << 10, 256 << 10, 1 << 20};

    private static final List<Link> LINKS = List.of(Link.MEMORY, Link.TCP, Link.SHM);

    static Stream<Arguments> jobs() {
        return Stream.concat(jobsOf(1, 2, 3), Stream.of(Arguments.of(Link.NIO, 3, List.of())));
    }

    static Stream<Arguments> largerJobs() {
        return jobsOf(5, 8);
    }

    private static Stream<Arguments> jobsOf(Integer... sizes) {
        List<List<Algorithm>> sets = new ArrayList<>(Contract.algorithmSets());
        sets.add(List.of());
        return LINKS.stream()
                .flatMap(link ->
                        Stream.of(sizes).flatMap(ranks -> sets.stream().map(set -> Arguments.of(link, ranks, set))));
    }

    @Tag("slow")
    @ParameterizedTest(name = "{0} x{1} forcing {2}")
    @MethodSource("largerJobs")
    void matchesTheReferenceOnMoreRanks(Link link, int ranks, List<Algorithm> forced) {
        matchesTheReference(link, ranks, forced);
    }

    @ParameterizedTest(name = "{0} x{1} forcing {2}")
    @MethodSource("jobs")
    void matchesTheReference(Link link, int ranks, List<Algorithm> forced) {
        check(link, ranks, forced, CommOptions.builder());
    }

    static Stream<Arguments> jobsWithSeveralConnections() {
        return Stream.of(false, true)
                .flatMap(encrypted -> Stream.concat(
                        Stream.of(
                                Arguments.of(Link.TCP, 2, encrypted, List.of()),
                                Arguments.of(Link.NIO, 3, encrypted, List.of()),
                                Arguments.of(Link.TCP, 5, encrypted, List.of())),
                        Contract.algorithmSets().stream().map(set -> Arguments.of(Link.TCP, 3, encrypted, set))));
    }

    @Tag("slow")
    @ParameterizedTest(name = "{0} x{1}, encrypted: {2}, forcing {3}")
    @MethodSource("jobsWithSeveralConnections")
    void matchesTheReferenceOverSeveralConnections(Link link, int ranks, boolean encrypted, List<Algorithm> forced) {
        check(link, ranks, forced, CommOptions.builder().sockets(4).encrypt(encrypted));
    }

    private static void check(Link link, int ranks, List<Algorithm> forced, CommOptions.Builder options) {
        options.operationTimeout(Duration.ofSeconds(60));
        forced.forEach(options::algorithm);
        link.run(ranks, options, comm -> {
            Contract contract = new Contract(comm, Buffers.HOST);
            for (Operation operation : Contract.operationsOf(forced)) {
                int[] counts = counts(operation, ranks);
                for (int i = 0; i < counts.length; i++) {
                    contract.check(operation, counts[i], (i + ranks) % 2 == 0, i % 4 >= 2);
                }
            }
            contract.checkGroups(11);
            contract.checkGroups(ranks == 2 ? 190_001 : 30_001);
            IntStream.of(0, 1, 7, 900, 3000, 70_000).forEach(contract::checkValues);
            if (forced.isEmpty()) {
                IntStream.of(0, 1, 7, 5000, 300_000).forEach(contract::checkExchange);
            }
        });
    }

    /** Allgather meets every threshold at every number of ranks; the others meet the larger ones with few ranks. */
    private static int[] counts(Operation operation, int ranks) {
        int largest = operation == Operation.ALLGATHER || ranks <= 3 ? Integer.MAX_VALUE : 4 << 10;
        IntStream near = IntStream.of(THRESHOLDS)
                .filter(bytes -> bytes <= largest)
                .flatMap(bytes -> bytes < 1 << 20
                        ? IntStream.of(bytes / 4 - 1, bytes / 4, bytes / 4 + 1)
                        : IntStream.of(bytes / 4 + 1));
        return operation == Operation.BARRIER
                ? new int[6]
                : IntStream.concat(IntStream.of(0, 0, 1, 7, 33_001), near).toArray();
    }

    /** The contract's turns mix the kinds of memory. The ring takes over only with a core for each rank. */
    @Test
    void isRightWhereTheRingTakesOverAgainForSeveralReaders() {
        Link.SHM.run(3, comm -> {
            Contract contract = new Contract(comm, Buffers.HOST);
            for (int call = 0; call < 10; call++) {
                contract.check(Operation.ALLGATHER, (4 << 20) / 4 + call / 5, false, false);
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void survivesRandomMixesOfOperationsSizesAndDelays(Link link) {
        List<Operation> operations = List.of(Operation.values());
        for (int seed = 0; seed < 3; seed++) {
            long commonSeed = 31L * seed + link.name().hashCode();
            link.run(2 + seed, comm -> {
                Random common = new Random(commonSeed);
                Random own = new Random(commonSeed + 1 + comm.rank());
                P2PComm reversed = comm.split(0, -comm.rank());
                List<Contract> contracts =
                        List.of(new Contract(comm, Buffers.HOST), new Contract(reversed, Buffers.HOST));
                List<Runnable> inFlight = new ArrayList<>();
                for (int step = 0; step < 120; step++) {
                    Operation operation = operations.get(common.nextInt(operations.size()));
                    int count = common.nextInt(1 << common.nextInt(17));
                    if (own.nextInt(8) == 0) {
                        LockSupport.parkNanos(own.nextInt(4_000_000));
                    }
                    Contract contract = contracts.get(common.nextInt(2));
                    inFlight.add(contract.start(operation, count, own.nextInt(3) > 0, common.nextBoolean()));
                    Collections.shuffle(inFlight, own);
                    while (inFlight.size() > own.nextInt(12)) {
                        inFlight.removeLast().run();
                    }
                }
                inFlight.forEach(Runnable::run);
            });
        }
    }
}
