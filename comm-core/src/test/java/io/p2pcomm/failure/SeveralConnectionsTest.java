package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.api.Internals;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Two ranks with several connections, which all pass through a forwarded port. */
class SeveralConnectionsTest {
    private static final int SOCKETS = 4;

    /** 8 MiB of longs. */
    private static final int LONG_COUNT = 1 << 20;

    private Relay relay;

    @BeforeEach
    void openRelay() throws IOException {
        relay = new Relay(SOCKETS);
    }

    @AfterEach
    void closeRelay() throws IOException {
        relay.close();
    }

    private static Setup several(Link link) {
        return link.setup().and(builder -> builder.sockets(SOCKETS));
    }

    static List<Integer> connections(Seat seat) {
        return Internals.paths(seat.comm()).peers().stream()
                .map(Internals.PeerPath::connections)
                .toList();
    }

    /** What rank 1 sends on each connection during a step. */
    private List<Long> bytesOf(Job job, Rank.Step step) {
        relay.flows.forEach(flow -> flow.bytes.set(0));
        job.run(step);
        return relay.flows.stream().map(flow -> flow.bytes.get()).toList();
    }

    private static void stall() throws InterruptedException {
        new CountDownLatch(1).await();
    }

    @ParameterizedTest
    @CsvSource({"TCP, false", "TCP, true", "NIO, true"})
    void longMessagesUseEveryConnectionAndShortOnesTheFirst(Link link, boolean allocated) {
        try (Job job = relay.join(several(link))) {
            List<Rank.Step> longCalls = List.of(
                    seat -> new Traffic(seat.comm(), 1, allocated).allgather(LONG_COUNT),
                    seat -> new Traffic(seat.comm(), 2, allocated).allreduce(LONG_COUNT),
                    seat -> new Traffic(seat.comm(), 3, allocated).broadcast(LONG_COUNT, 1));
            for (Rank.Step call : longCalls) {
                List<Long> bytes = bytesOf(job, call);
                assertEquals(SOCKETS, bytes.size());
                assertTrue(bytes.stream().allMatch(each -> each >= 128 << 10), bytes::toString);
            }
            List<Long> bytes = bytesOf(
                    job,
                    seat -> LongStream.range(0, 50)
                            .forEach(salt -> new Traffic(seat.comm(), salt, allocated).allgather(2000)));
            // Heartbeats may fall in this time.
            assertTrue(bytes.stream().skip(1).allMatch(each -> each < 1000), bytes::toString);
            job.run(Seat::shutDown);
        }
    }

    @Test
    void aSlowConnectionIsGivenLess() {
        try (Job job = relay.join(several(Link.TCP))) {
            relay.flows.get(1).tap = (_, length) -> Thread.sleep(length / 1000);
            List<Long> bytes = bytesOf(job, seat -> new Traffic(seat.comm(), 1, true).broadcast(2 * LONG_COUNT, 1));
            assertTrue(bytes.get(1) < 2 << 20, "its equal share is 4 MiB: " + bytes);
        }
    }

    @ParameterizedTest
    @CsvSource({"2, 16, 2", "16, 3, 3", "4, , 1", ", , 1"})
    void ranksOfOneHostHaveAsManyAsBothAskFor(Integer first, Integer second, int agreed) {
        try (Job job = Job.of(2)) {
            relay.startJoining(job, asking(first), asking(second)).forEach(Call::get);
            job.run(Traffic::check);
            job.run(seat -> assertEquals(List.of(agreed), connections(seat)));
            assertEquals(agreed, relay.flows.size());
        }
    }

    private static Setup asking(Integer sockets) {
        return Link.TCP.setup().and(builder -> sockets == null ? builder : builder.sockets(sockets));
    }

    /** The peer timeout is longer than the tests wait, so only the end of the other connections can tell rank 1. */
    @ParameterizedTest
    @CsvSource({"TCP, 0", "TCP, 2", "NIO, 2"})
    void aResetOfOneEndOfOneConnectionFailsBothRanks(Link link, int flow) throws IOException {
        try (Job job = relay.join(several(link).and(builder -> builder.peerTimeout(Duration.ofMinutes(10))))) {
            List<Call<Void>> work = job.start(seat -> SoakJob.work(seat, 0, Integer.MAX_VALUE));
            Job.await(() -> relay.flows.get(flow).bytes.get() > 200_000);

            relay.flows.get(flow).resetListener();

            work.get(0).blames(1, "its connection closed");
            work.get(1).blames(0, "its connection closed");
        }
    }

    /** Rank 0 waits for a frame on the connection that is cut, so it reads no other, and does not see them end. */
    @Test
    void aResetThatOnlyTheSenderSeesEndsItsLongMessage() throws IOException, InterruptedException {
        try (Job job = relay.join(several(Link.TCP).and(builder -> builder.peerTimeout(Duration.ofMinutes(10))))) {
            CountDownLatch stalled = new CountDownLatch(1);
            relay.flows.get(2).tap = (_, _) -> {
                stalled.countDown();
                stall();
            };
            List<Call<Void>> calls = job.start(seat -> new Traffic(seat.comm(), 1, true).broadcast(4 * LONG_COUNT, 1));
            stalled.await();
            Thread.sleep(200);

            relay.flows.get(2).resetDialer();

            calls.getLast().blames(0, "its connection closed");
            relay.close();
        }
    }

    @Test
    @Tag("slow")
    void anIdleConnectionThatIsCutIsNoticed() {
        try (Job job = relay.join(several(Link.TCP).impatient())) {
            relay.flows.get(3).tap = (_, _) -> stall();

            List<Call<Void>> calls = job.start(seat -> {
                while (true) {
                    seat.comm().barrier();
                    Thread.sleep(10);
                }
            });

            // Rank 1's short messages would still get through. It is rank 0 that no longer answers them.
            calls.getFirst().blames(1, "frozen or cut off");
            calls.getLast().fails(PeerFailedException.class, "frozen or cut off");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @Tag("slow")
    void aConnectionThatPassesOnlySmallPacketsFailsTheFirstLongMessage(boolean encrypted) {
        try (Job job = relay.join(several(Link.TCP).impatient().and(builder -> builder.encrypt(encrypted)))) {
            relay.flows.get(2).tap = (_, length) -> {
                if (length > 1400) {
                    stall();
                }
            };
            job.run(seat -> {
                Thread.sleep(Setup.PEER_TIMEOUT.plusMillis(500));
                seat.comm().barrier();
            });

            List<Call<Void>> calls = job.start(seat -> {
                new Traffic(seat.comm(), 1, true).broadcast(LONG_COUNT, 1);
                seat.comm().barrier();
            });

            calls.getFirst().blames(1, "frozen or cut off");
            calls.getLast().fails(PeerFailedException.class, "frozen or cut off");
        }
    }

    enum LastWords {
        GOODBYE,
        ABORT
    }

    @ParameterizedTest
    @EnumSource
    void theCloseOfTheOtherConnectionsDoesNotOvertakeARanksLastWords(LastWords words) throws InterruptedException {
        Setup hasty = several(Link.TCP).and(builder -> builder.shutdownTimeout(Duration.ofMillis(100)));
        try (Job job = relay.join(hasty)) {
            CountDownLatch gate = new CountDownLatch(1);
            relay.flows.getFirst().tap = (_, _) -> gate.await();
            Call<Void> waiting = job.rank(0).start(seat -> seat.comm().barrier());
            job.rank(1).run(seat -> {
                try {
                    if (words == LastWords.ABORT) {
                        seat.comm().abort();
                    }
                    seat.comm().shutdown();
                } catch (CommTimeoutException _) {
                    // Rank 0 cannot confirm what it has not seen.
                }
            });
            Thread.sleep(200);
            assertFalse(waiting.isDone());

            gate.countDown();

            waiting.blames(1, words == LastWords.ABORT ? "aborted" : "shut down");
        }
    }

    @Test
    @Tag("slow")
    void aPortThatForwardsOnlyOneConnectionIsExplained() throws IOException {
        Setup setup = several(Link.TCP);
        try (Relay narrow = new Relay(1);
                Job job = Job.of(2)) {
            List<Call<Void>> calls =
                    narrow.startJoining(job, setup, setup.and(builder -> builder.initTimeout(Duration.ofSeconds(3))));
            calls.getLast().fails(CommTimeoutException.class, "further connection to rank 0", "P2PCOMM_SOCKETS=1");
            calls.getFirst().fails(CommTimeoutException.class, "rank 1 timed out", "P2PCOMM_SOCKETS=1");
        }
    }

    @Test
    @Tag("slow")
    void betweenHostsThereAreEightUnlessDescriptorsAreShort() {
        try (Hosts hosts = new Hosts(2)) {
            List<ProcessRank> ranks = List.of(hosts.start(0), hosts.start(1));
            for (int expected : new int[] {8, 1}) {
                hosts.join(ranks, Link.TCP.setup());
                ranks.stream()
                        .map(rank -> rank.start(seat -> {
                            Traffic.check(seat);
                            assertEquals(List.of(expected), connections(seat));
                            seat.shutDown();
                        }))
                        .toList()
                        .forEach(Call::get);
                // A few more than a rank with one peer asks for.
                ranks.getFirst().run(_ -> Posix.limitFreeDescriptors(26));
            }
            ranks.getFirst().run(Seat::clear);
            Setup greedy = Link.TCP.setup().and(builder -> builder.sockets(16));
            hosts.startJoining(ranks, greedy).getFirst().fails(CommException.class, "P2PCOMM_SOCKETS=16", "ulimit -n");
        }
    }
}
