package io.p2pcomm.internal.bootstrap.mesh;

import static io.p2pcomm.internal.bootstrap.Joiner.assertJoined;
import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static io.p2pcomm.internal.bootstrap.Joiner.impatient;
import static io.p2pcomm.internal.bootstrap.Joiner.options;
import static io.p2pcomm.testing.Ports.reserveAddresses;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.testing.Link;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class MeshTest {
    @BeforeAll
    static void warmUp() {
        Joiner.warmUp();
    }

    @ParameterizedTest
    @CsvSource({"1,false", "2,false", "5,false", "5,true"})
    void ranksJoinInAnyOrder(int size, boolean portable) throws Exception {
        List<String> peers = reserveAddresses(size);
        List<Integer> order = new ArrayList<>(IntStream.range(0, size).boxed().toList());
        Collections.shuffle(order, new Random(portable ? 1 : 2));
        Joiner[] ranks = new Joiner[size];
        for (int rank : order) {
            ranks[rank] = Joiner.ofPeers(peers, rank, options().portable(portable));
            Thread.sleep(30);
        }
        assertJoined(List.of(ranks));
    }

    @Test
    void namesAndIpv6MixWithIpv4() throws Exception {
        assumeTrue(LocalAddresses.isLocal(InetAddress.ofLiteral("::1")), "this host has no IPv6 loopback");
        List<String> free = reserveAddresses(3);
        List<String> peers = List.of(
                free.get(0).replace("127.0.0.1", "[::1]"), free.get(1).replace("127.0.0.1", "localhost"), free.get(2));
        assertJoined(IntStream.range(0, 3)
                .mapToObj(rank -> Joiner.ofPeers(peers, rank, options()))
                .toList());
    }

    @Test
    void aHundredAndTwentyEightThreadsJoinAndGather() {
        assumeTrue(enoughDescriptorsFor(128), "this process may open too few files for 128 ranks");
        Link.TCP.run(128, comm -> assertArrayEquals(LongStream.range(0, 128).toArray(), comm.allgather(comm.rank())));
    }

    private static boolean enoughDescriptorsFor(int ranks) {
        try {
            DescriptorLimit.requireForThreads(ranks);
            return true;
        } catch (CommException e) {
            return false;
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void exchangesKeepTheirOrderFromEmptyToTheLimit(boolean portable) {
        int[] sizes = {0, 65536, 1, 65536, 20000};
        List<Joiner> ranks = Job.onLoopback(3).stream()
                .map(job -> new Joiner(job, options().portable(portable), mesh -> {
                    assertThrows(IllegalArgumentException.class, () -> mesh.exchange(new byte[65537]));
                    List<byte[]> all = new ArrayList<>();
                    for (int round = 0; round < sizes.length; round++) {
                        all.addAll(mesh.exchange(blob(sizes[round], 3 * round + job.rank())));
                    }
                    return all;
                }))
                .toList();
        for (Joiner rank : ranks) {
            for (int i = 0; i < 3 * sizes.length; i++) {
                assertArrayEquals(blob(sizes[i / 3], i), rank.blobs().get(i));
            }
        }
        ranks.forEach(Joiner::close);
    }

    private static byte[] blob(int size, int seed) {
        byte[] blob = new byte[size];
        new Random(seed).nextBytes(blob);
        return blob;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void ranksReopenOnTheSamePortsAtTheirOwnSpeeds(boolean portable) throws Exception {
        List<String> peers = reserveAddresses(3);
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            List<Future<?>> ranks = new ArrayList<>();
            for (int rank : List.of(0, 1, 2)) {
                ranks.add(threads.submit(() -> {
                    Random random = new Random(rank);
                    for (int round = 0; round < 10; round++) {
                        try (Joiner joiner =
                                Joiner.ofPeers(peers, rank, options().portable(portable))) {
                            assertEquals(List.of("0", "1", "2"), joiner.texts());
                            Thread.sleep(random.nextInt(15));
                        }
                    }
                    return null;
                }));
            }
            for (Future<?> rank : ranks) {
                rank.get();
            }
        }
    }

    @Test
    void aRankThatTimedOutCanComeBack() throws Exception {
        List<String> peers = reserveAddresses(3);
        Joiner patient = Joiner.ofPeers(peers, 0, options());
        try (Joiner first = Joiner.ofPeers(peers, 1, impatient())) {
            assertMentions(first.failure(CommTimeoutException.class), "waiting for rank 2; rank 2 at " + peers.get(2));
        }
        assertJoined(List.of(patient, Joiner.ofPeers(peers, 1, options()), Joiner.ofPeers(peers, 2, options())));
    }

    @Test
    void everyRankNamesTheOneThatNeverCame() throws Exception {
        List<String> peers = reserveAddresses(3);
        try (Joiner early = Joiner.ofPeers(peers, 0, impatient());
                Joiner late = Joiner.ofPeers(peers, 2, options().initTimeout(Duration.ofMillis(1300)))) {
            assertMentions(early.failure(CommTimeoutException.class), "after 1 s", "waiting for rank 1;");
            assertMentions(late.failure(CommTimeoutException.class), "waiting for rank 1;", "Connection refused");
        }
    }

    @Test
    void listsThatDifferAreNamedEvenIfBothRanksThinkTheyAreFirst() throws Exception {
        List<String> peers = reserveAddresses(2);
        try (Joiner one = Joiner.ofPeers(peers, 0, impatient());
                Joiner other = Joiner.ofPeers(peers.reversed(), 0, impatient())) {
            assertMentions(one.failure(CommTimeoutException.class), "different peer lists");
            assertMentions(other.failure(CommTimeoutException.class), "different peer lists");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPortInUseIsNamed(boolean portable) throws Exception {
        try (ServerSocket holder = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            List<String> peers = List.of(
                    "127.0.0.1:" + holder.getLocalPort(), reserveAddresses(1).getFirst());
            try (Joiner rank = Joiner.ofPeers(peers, 0, options().portable(portable))) {
                assertEquals(
                        "rank 0 cannot listen on " + peers.getFirst() + ": Address already in use",
                        rank.failure(CommException.class).getMessage());
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anInterruptAbortsKeepsTheFlagAndFreesThePort(boolean portable) throws Exception {
        List<String> peers = reserveAddresses(2);
        try (Joiner rank = Joiner.ofPeers(peers, 0, options().portable(portable));
                RawPeer waiting = new RawPeer(peers.getFirst())) {
            waiting.receive();
            rank.interrupt();
            rank.failure(CommAbortedException.class);
            assertTrue(rank.interruptKept());
        }
        new ServerSocket(Endpoint.parse(peers.getFirst()).port(), 1, InetAddress.getLoopbackAddress()).close();
    }

    @Test
    void aDeathWhileOthersAreAwaitedIsBlamedOnTheDeadRankEvenByOneThatNeverMetIt() throws Exception {
        List<String> peers = reserveAddresses(4);
        try (Joiner rank0 = Joiner.ofPeers(peers, 0, options());
                RawPeer rank1 = RawPeer.joined(peers, 1, 0)) {
            RawPeer.joined(peers, 2, 0).close();
            assertEquals(2, rank0.failure(PeerFailedException.class).rank());
            assertEquals(2, JoinFailure.decode(rank1.receive(), 4).culprit());
        }
    }

    @Test
    void aPeersReportOfADeathIsBelieved() throws Exception {
        List<String> peers = reserveAddresses(3);
        try (Joiner rank0 = Joiner.ofPeers(peers, 0, options())) {
            try (RawPeer rank1 = RawPeer.joined(peers, 1, 0)) {
                rank1.send(JoiningPeer.encode(new byte[3]));
                rank1.send(JoinFailure.of(1, new PeerFailedException(2, "rank 2 died"))
                        .encode());
            }
            assertEquals(2, rank0.failure(PeerFailedException.class).rank());
        }
    }

    @Test
    void aDeathBetweenExchangesIsBlamedOnTheDeadRankByAll() {
        List<Joiner> ranks = Job.onLoopback(6).stream()
                .map(job -> new Joiner(job, options(), mesh -> {
                    List<byte[]> first = mesh.exchange(new byte[1]);
                    return job.rank() == 3 ? first : mesh.exchange(new byte[1]);
                }))
                .toList();
        assertEquals(6, ranks.get(3).blobs().size());
        ranks.get(3).close();
        for (int rank : List.of(0, 1, 2, 4, 5)) {
            assertEquals(3, ranks.get(rank).failure(PeerFailedException.class).rank());
        }
        ranks.forEach(Joiner::close);
    }

    @Test
    void aRankThatGivesUpSaysWhy() {
        List<Job> jobs = Job.onLoopback(2);
        try (Joiner listener = new Joiner(jobs.get(0), options());
                Joiner _ = new Joiner(jobs.get(1), options(), mesh -> {
                    mesh.fail("no shared memory");
                    return List.of();
                })) {
            PeerFailedException failure = listener.failure(PeerFailedException.class);
            assertEquals(1, failure.rank());
            assertMentions(failure, "no shared memory");
        }
    }

    @Test
    void whatFollowsTheLastBlobIsNotReadEvenIfItEnds() throws Exception {
        List<String> peers = reserveAddresses(3);
        try (Joiner rank0 = Joiner.ofPeers(peers, 0, options());
                RawPeer slow = RawPeer.joined(peers, 2, 0)) {
            try (RawPeer fast = RawPeer.joined(peers, 1, 0)) {
                fast.receive();
                fast.send(JoiningPeer.encode(new byte[] {'1'}));
                fast.write(new byte[] {-1, -1, -1, -1, -1});
            }
            Thread.sleep(50);
            slow.send(JoiningPeer.encode(new byte[] {'2'}));
            assertEquals(List.of("0", "1", "2"), rank0.texts());
        }
    }

    @Test
    void aDeathInTheLastRoundIsLeftToTheLinksButANoticeIsNot() throws Exception {
        Function<Mesh, List<byte[]>> finish = mesh -> {
            mesh.finish();
            assertTrue(mesh.connection(1).ended());
            return List.of();
        };
        for (boolean notice : List.of(false, true)) {
            List<String> peers = reserveAddresses(2);
            try (Joiner rank0 = new Joiner(Job.ofPeers(peers.getFirst(), peers), options(), finish)) {
                try (RawPeer rank1 = RawPeer.joined(peers, 1, 0)) {
                    rank1.receive();
                    if (notice) {
                        rank1.send(JoinFailure.gaveUp(1, "no GPU").encode());
                    }
                }
                if (notice) {
                    assertMentions(rank0.failure(PeerFailedException.class), "no GPU");
                } else {
                    assertEquals(List.of(), rank0.blobs());
                }
            }
        }
    }

    @Test
    void anExtraConnectionHasToBeOneOfThisAttemptsAndMayBeDialedAgain() throws Exception {
        List<String> peers = reserveAddresses(2);
        String job = Signer.digest(List.of("", peers.get(0), peers.get(1)));
        Function<Mesh, List<byte[]>> finish = mesh -> {
            mesh.finish(_ -> 2, 77);
            assertEquals(2, mesh.connections(1).size());
            return List.of();
        };
        try (Joiner rank0 = new Joiner(Job.ofPeers(peers.getFirst(), peers), options(), finish);
                RawPeer first = RawPeer.joined(peers, 1, 0)) {
            first.receive();
            for (String other : List.of(job, ExtraConnections.name(job, 76, 1), ExtraConnections.name(job, 77, 2))) {
                try (RawPeer wrong = new RawPeer(peers.getFirst())) {
                    assertThrows(Handshake.Refused.class, () -> wrong.handshake(new Hello(1, 0, 2, other)));
                }
            }
            try (RawPeer earlier = new RawPeer(peers.getFirst());
                    RawPeer later = new RawPeer(peers.getFirst())) {
                earlier.handshake(new Hello(1, 0, 2, ExtraConnections.name(job, 77, 1)));
                later.handshake(new Hello(1, 0, 2, ExtraConnections.name(job, 77, 1)));
                earlier.awaitDrop();
                first.send(JoiningPeer.encode(new byte[0]));
                assertEquals(List.of(), rank0.blobs());
            }
            new ServerSocket(Endpoint.parse(peers.getFirst()).port(), 1, InetAddress.getLoopbackAddress()).close();
        }
    }

    @Test
    void anOverlongBlobIsItsSendersFault() throws Exception {
        List<String> peers = reserveAddresses(2);
        try (Joiner rank0 = Joiner.ofPeers(peers, 0, options());
                RawPeer rank1 = RawPeer.joined(peers, 1, 0)) {
            rank1.write(new byte[] {0x7f, -1, -1, -1});
            assertMentions(rank0.failure(PeerFailedException.class), "rank 1 sent", "2147483647", "limit of 65537");
        }
    }

    @Test
    void aRankThatConnectsAndStallsIsNamed() throws Exception {
        List<String> peers = reserveAddresses(2);
        try (Joiner rank0 = Joiner.ofPeers(peers, 0, impatient());
                RawPeer _ = RawPeer.joined(peers, 1, 0)) {
            assertMentions(rank0.failure(CommTimeoutException.class), "rank 1, which connected");
        }
    }
}
