package io.p2pcomm.internal.bootstrap.rendezvous;

import static io.p2pcomm.internal.bootstrap.Joiner.assertJoined;
import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static io.p2pcomm.internal.bootstrap.Joiner.impatient;
import static io.p2pcomm.internal.bootstrap.Joiner.options;
import static io.p2pcomm.testing.Ports.reserveAddresses;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import io.p2pcomm.internal.bootstrap.mesh.RawPeer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Phaser;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RendezvousTest {
    @TempDir
    Path folder;

    @BeforeAll
    static void warmUp() {
        Joiner.warmUp();
    }

    private static List<Joiner> start(Rendezvous rendezvous, int size, CommOptions.Builder options) {
        return IntStream.range(0, size)
                .mapToObj(rank -> new Joiner(Job.of(rendezvous, size - 1 - rank, size), options))
                .toList();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void rankZeroHostsAgainAndAgainAtOneAddress(boolean portable) throws Exception {
        Rendezvous rendezvous = Rendezvous.at(reserveAddresses(1).getFirst());
        for (int round = 0; round < 3; round++) {
            assertJoined(start(rendezvous, 4, options().portable(portable)));
        }
    }

    @Test
    void aLaunchersServerServesManyRoundsAndKeepsJobsApart() {
        try (RendezvousServer server = RendezvousServer.start("127.0.0.1", 0, 3, Joiner.SECRET)) {
            Rendezvous rendezvous = Rendezvous.at("127.0.0.1:" + server.port());
            assertJoined(start(rendezvous, 3, options()));
            assertSeparate(rendezvous, 3);
            assertMentions(
                    assertThrows(CommException.class, () -> RendezvousServer.start("127.0.0.1", server.port(), 3, "s")),
                    "127.0.0.1:" + server.port(),
                    "in use");
        }
    }

    @Test
    void jobsWithIdsShareAFolder() {
        assertSeparate(Rendezvous.inFolder(folder), 2);
    }

    private static void assertSeparate(Rendezvous rendezvous, int size) {
        Map<Joiner, String> ranks = new LinkedHashMap<>();
        for (int rank = 0; rank < size; rank++) {
            for (String id : rank % 2 == 0 ? List.of("a", "b") : List.of("b", "a")) {
                Job job = Job.of(rendezvous, rank, size);
                ranks.put(new Joiner(job, options().jobId(id), mesh -> mesh.exchange(id.getBytes(UTF_8))), id);
            }
        }
        ranks.forEach((rank, id) -> assertEquals(Collections.nCopies(size, id), rank.texts()));
        ranks.keySet().forEach(Joiner::close);
    }

    @Test
    void aRankThatLeftIsForgottenAndOneThatNeverCameIsNamed() throws Exception {
        Rendezvous rendezvous = Rendezvous.at(reserveAddresses(1).getFirst());
        Joiner rank0 = new Joiner(Job.of(rendezvous, 0, 3), options());
        try (Joiner first = new Joiner(Job.of(rendezvous, 1, 3), impatient());
                Joiner stranger =
                        new Joiner(Job.of(rendezvous, 2, 3), impatient().secret("another"))) {
            assertMentions(first.failure(CommTimeoutException.class), "waiting for rank 2; refused rank 2", "secrets");
            assertMentions(stranger.failure(CommTimeoutException.class), "P2PCOMM_SECRET");
        }
        assertJoined(List.of(
                rank0,
                new Joiner(Job.of(rendezvous, 1, 3), options()),
                new Joiner(Job.of(rendezvous, 2, 3), options())));
    }

    @Test
    void theMissingRankIsNamedEvenAfterRankZeroHasGivenUp() throws Exception {
        Rendezvous rendezvous = Rendezvous.at(reserveAddresses(1).getFirst());
        try (Joiner rank0 = new Joiner(Job.of(rendezvous, 0, 3), impatient());
                Joiner rank1 = new Joiner(Job.of(rendezvous, 1, 3), options().initTimeout(Duration.ofMillis(1300)))) {
            assertMentions(rank0.failure(CommTimeoutException.class), "waiting for rank 2;");
            assertMentions(rank1.failure(CommTimeoutException.class), "waiting for rank 2;");
        }
    }

    @Test
    void aSecondJobAtOneAddressIsToldThatItIsInUse() throws Exception {
        String address = reserveAddresses(1).getFirst();
        try (Joiner _ = new Joiner(
                        Job.of(Rendezvous.at(address), 0, 2), options().jobId("first"));
                RawPeer _ = new RawPeer(address);
                Joiner second = new Joiner(Job.of(Rendezvous.at(address), 0, 2), options())) {
            assertMentions(second.failure(CommException.class), "cannot host", address, "in use");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void whatAKilledRankZeroLeftInTheFolderIsHarmless(boolean garbled) throws Exception {
        Rendezvous rendezvous = Rendezvous.inFolder(folder);
        Path file;
        byte[] leftover;
        try (Joiner _ = new Joiner(Job.of(rendezvous, 0, 2), options())) {
            while (files().stream().noneMatch(each -> each.toString().endsWith(".rendezvous"))) {
                Thread.sleep(5);
            }
            file = files().getFirst();
            leftover = Files.readAllBytes(file);
        }
        Files.write(file, garbled ? new byte[] {-1, 0, 7} : leftover);
        Joiner rank1 = new Joiner(Job.of(rendezvous, 1, 2), options());
        Thread.sleep(100);
        assertJoined(List.of(new Joiner(Job.of(rendezvous, 0, 2), options()), rank1));
        assertEquals(List.of(), files());
    }

    private List<Path> files() throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.toList();
        }
    }

    @Test
    void theCallersAllgatherMayGiveAnyOrder() {
        List<String> lines = new CopyOnWriteArrayList<>();
        Phaser everybody = new Phaser(4);
        Rendezvous rendezvous = Rendezvous.using(mine -> {
            lines.add(mine);
            everybody.arriveAndAwaitAdvance();
            return lines.stream().sorted(Comparator.reverseOrder()).toList();
        });
        assertJoined(start(rendezvous, 4, options()));
    }

    @Test
    void aWrongAllgatherIsExplained() {
        Map<String, Function<String, List<String>>> wrong = Map.of(
                "1 entries for 2 ranks", List::of,
                "two processes claim to be rank 0", mine -> List.of(mine, mine),
                "'hello' is no rank's address", mine -> List.of(mine, "hello"));
        wrong.forEach((why, allgather) -> {
            try (Joiner rank = new Joiner(Job.of(Rendezvous.using(allgather), 0, 2), options())) {
                assertMentions(rank.failure(CommException.class), why);
            }
        });
    }

    @Test
    void aFullPortRangeAndAnUnknownInterfaceAreNamed() throws Exception {
        Job job = Job.of(Rendezvous.using(List::of), 0, 2);
        try (ServerSocket holder = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Joiner noPort = new Joiner(job, options().ports(holder.getLocalPort(), holder.getLocalPort()));
                Joiner noInterface = new Joiner(job, options().networkInterface("nosuch0"))) {
            assertMentions(noPort.failure(CommException.class), "P2PCOMM_PORTS=" + holder.getLocalPort(), "in use");
            assertMentions(noInterface.failure(IllegalArgumentException.class), "P2PCOMM_INTERFACE=nosuch0", "lo");
        }
    }

    @Test
    void addressesThatLeadBackHereAreTriedLastAndThisHostOverLoopback() {
        List<InetAddress> own = List.of(InetAddress.ofLiteral("192.0.2.1"), InetAddress.ofLiteral("198.51.100.1"));
        Function<String, List<String>> order =
                addresses -> PeerAddress.parse("p2pcomm 0 00 any " + addresses).addressesFrom(own).stream()
                        .map(address -> address.getAddress().getHostAddress())
                        .toList();
        assertEquals(List.of("192.0.2.2", "198.51.100.1"), order.apply("198.51.100.1:9,192.0.2.2:9"));
        assertEquals("127.0.0.1", order.apply("198.51.100.1:9,192.0.2.1:9").getFirst());
    }

    @Test
    void worldsAndRanksOutOfRangeAreRefused() {
        Rendezvous rendezvous = Rendezvous.inFolder(folder);
        assertEquals(1024, Job.of(rendezvous, 1023, 1024).worldSize());
        assertMentions(assertThrows(IllegalArgumentException.class, () -> Job.of(rendezvous, 0, 1025)), "1025", "1024");
        assertThrows(IllegalArgumentException.class, () -> Job.of(rendezvous, 2, 2));
        assertThrows(IllegalArgumentException.class, () -> Job.onLoopback(0));
        assertEquals("ranks 1, 2, 4-7, 200", Ranks.list(List.of(1, 2, 4, 5, 6, 7, 200)));
    }
}
