package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.transport.fabric.FabricPair;
import io.p2pcomm.testing.Fabrics;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Jobs over libfabric's {@code tcp} provider: how ranks agree on it, and what the loss of one does to the others. */
@Tag("slow")
class FabricTest {
    private static final int LONG = 1 << 19;

    @BeforeEach
    void needsLibfabric() {
        Fabrics.assumeInstalled();
    }

    private static String link(Seat seat) {
        return Internals.paths(seat.comm()).peers().getFirst().link();
    }

    private static Setup asking(String fabric) {
        return Link.TCP.setup().and(builder -> builder.fabric(fabric));
    }

    private static void assertRefused(IntFunction<Setup> setups, String... reason) {
        try (Job job = Job.of(2)) {
            IntStream.range(0, 2)
                    .mapToObj(rank -> job.startJoining(rank, setups.apply(rank)))
                    .toList()
                    .forEach(call -> call.fails(CommException.class, reason));
        }
    }

    @Test
    void aProviderThatIsNamedAndCannotBeHadIsAnErrorOnEveryRank() {
        assertRefused(_ -> asking("carrier_pigeon"), "P2PCOMM_FABRIC", "no provider carrier_pigeon");
        assertRefused(rank -> asking(rank == 0 ? "tcp" : "off"), "on rank 1, P2PCOMM_FABRIC is off");
    }

    @Test
    void anEncryptedJobRefusesAFabric() {
        CommOptions.Builder options = CommOptions.builder().secret(Setup.SECRET).encrypt(true);
        CommException refusal =
                assertThrows(CommException.class, () -> io.p2pcomm.testing.Link.FABRIC.run(2, options, _ -> {}));
        assertTrue(refusal.getMessage().contains("P2PCOMM_ENCRYPT=1 rules it out"), refusal.getMessage());
    }

    @Test
    void underAutoAllRanksFallBackTogether() {
        try (Job job = Job.of(3).join(rank -> asking(rank == 1 ? "off" : "auto"))) {
            job.run(Traffic::check);
            job.run(seat -> assertEquals("tcp", link(seat)));
        }
    }

    @Test
    void ranksThatShareMemoryKeepToIt() {
        try (Job job = Job.joined(asking("tcp").and(builder -> builder.transport(CommOptions.Transport.AUTO)), 2)) {
            job.run(Traffic::check);
            job.run(seat -> assertEquals("shm", link(seat)));
        }
    }

    @Test
    void theJvmKeepsItsSignals() {
        try (Job job = new Job(List.of(ProcessRank.special(List.of()), new ThreadRank()))) {
            List<Long> before =
                    job.rank(0).ask(_ -> FabricPair.signalHandlers()).get();
            job.join(_ -> Link.FABRIC.setup()).run(Traffic::check);
            job.run(seat -> assertTrue(link(seat).startsWith("libfabric tcp"), link(seat)));
            assertEquals(
                    before, job.rank(0).ask(_ -> FabricPair.signalHandlers()).get());
        }
    }

    /** Ranks 1 and 2 have to close their endpoints to take their buffers back, in the middle of their own long messages. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSplitThatDoesNotHoldTheLostRankOnlyPauses(boolean freezes) throws InterruptedException {
        try (Job job = Job.joined(Link.FABRIC.setup().impatient(), 3, 0)) {
            job.run(seat -> seat.use(seat.comm().split(Math.min(seat.comm().rank(), 1), 0)));
            job.rank(0).start(seat -> gatherUntilFailure(seat.world()));
            List<Call<Void>> others = job.start(FabricTest::workOnBoth, 1, 2);
            Thread.sleep(700);
            if (freezes) {
                job.process(0).stop();
            } else {
                job.process(0).kill();
            }

            others.forEach(call -> call.blames(0, freezes ? "silent for 2 s" : "rank 0"));
            job.run(seat -> seat.use(seat.world().shrink()), 1, 2);
            job.run(seat -> new Traffic(seat.comm(), 3, true).allreduce(LONG), 1, 2);
            job.run(Seat::shutDown, 1, 2);
        }
    }

    private static void gatherUntilFailure(P2PComm comm) {
        for (int salt = 0; ; salt++) {
            new Traffic(comm, salt, true).allgather(LONG);
        }
    }

    /** Ends with the failure of the whole job's calls, after the split has gone on for some time beyond that. */
    private static void workOnBoth(Seat seat) throws Exception {
        FutureTask<Void> whole = new FutureTask<>(() -> gatherUntilFailure(seat.world()), null);
        Thread.ofPlatform().start(whole);
        for (int salt = 0, callsLeft = 5; callsLeft > 0; salt++) {
            new Traffic(seat.comm(), salt, true).allgather(LONG);
            callsLeft -= seat.comm().allgather(whole.isDone() ? 1L : 0L)[0] == 1 ? 1 : 0;
        }
        try {
            whole.get();
        } catch (ExecutionException e) {
            throw (Exception) e.getCause();
        }
    }
}
