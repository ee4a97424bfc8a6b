package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.testing.Ports;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Jobs that take in newcomers. */
class GrowTest {
    private static final int ANY_SIZE = 7;

    @TempDir
    Path folder;

    private final List<Rank> everyone = new ArrayList<>();

    @AfterEach
    void dismiss() {
        everyone.stream().filter(rank -> rank instanceof ProcessRank).forEach(Rank::dismiss);
        everyone.stream().filter(rank -> rank instanceof ThreadRank).forEach(Rank::dismiss);
    }

    private String place(String kind) throws IOException {
        return kind.equals("folder")
                ? folder.toString()
                : Ports.reserveAddresses(1).getFirst();
    }

    private <R extends Rank> R add(R rank) {
        everyone.add(rank);
        return rank;
    }

    private List<Rank> start(String place, Setup setup, Rank... ranks) {
        List<Rank> members = new ArrayList<>(List.of(ranks));
        IntStream.range(0, ranks.length)
                .mapToObj(rank -> join(add(ranks[rank]), place, rank, ranks.length, setup))
                .toList()
                .forEach(Call::get);
        return members;
    }

    static Call<Void> join(Rank process, String place, int rank, int size, Setup setup) {
        return process.start(seat -> {
            Rendezvous rendezvous = place.startsWith("/") ? Rendezvous.inFolder(Path.of(place)) : Rendezvous.at(place);
            seat.use(P2PComm.join(
                    rendezvous,
                    rank,
                    size,
                    setup.and(builder -> builder.networkInterface("127.0.0.1")).options()));
        });
    }

    private static void growTo(Seat seat, int size) throws InterruptedException {
        while (seat.comm().worldSize() < size) {
            P2PComm old = seat.comm();
            P2PComm larger = old.grow().orElse(null);
            if (larger != null) {
                assertEquals(
                        List.of(old.rank(), old.localRank(), old.joinedLate()),
                        List.of(larger.rank(), larger.localRank(), larger.joinedLate()));
                assertThrows(IllegalStateException.class, old::grow);
                seat.moveTo(larger);
            }
            Thread.sleep(5);
        }
    }

    private static void onAll(List<Rank> ranks, Rank.Step step) {
        ranks.stream().map(rank -> rank.start(step)).toList().forEach(Call::get);
    }

    private void admit(List<Rank> members, String place, int givenRank, Setup setup) {
        Rank newcomer = add(new ThreadRank());
        Call<Void> joining = join(newcomer, place, givenRank, ANY_SIZE, setup);
        int size = members.size() + 1;
        onAll(members, seat -> growTo(seat, size));
        joining.get();
        newcomer.run(seat -> assertEquals(
                List.of(size - 1, size, true),
                List.of(seat.comm().rank(), seat.comm().worldSize(), seat.comm().joinedLate())));
        members.add(newcomer);
        onAll(members, Traffic::check);
    }

    @ParameterizedTest
    @CsvSource({"address, SHM, false", "folder, TCP, true", "address, NIO, true"})
    void aJobGrowsAndReplacesItsRankZero(String kind, Link link, boolean encrypted) throws IOException {
        String place = place(kind);
        Setup setup = link.setup().and(builder -> builder.encrypt(encrypted).sockets(2));
        List<Rank> members = start(place, setup, new ThreadRank(), new ThreadRank());
        admit(members, place, 5, setup);

        for (int givenRank : new int[] {0, 3}) {
            members.removeFirst().run(Seat::clear);
            onAll(members, seat -> seat.moveTo(seat.comm().shrink()));
            admit(members, place, givenRank, setup);
            // It takes the local rank, and so the GPU, that came free.
            members.getLast()
                    .run(seat ->
                            assertEquals(givenRank == 0 ? 0 : 1, seat.comm().localRank()));
        }
        List<Integer> connections = link == Link.SHM ? List.of(0, 0) : List.of(2, 2);
        onAll(members, seat -> assertEquals(connections, SeveralConnectionsTest.connections(seat)));
        onAll(members, Seat::shutDown);
    }

    @Test
    void aNewcomerThatCannotJoinKeepsNoOtherOut() throws IOException {
        String place = place("address");
        List<Rank> members = start(place, Link.TCP.setup(), new ThreadRank(), new ThreadRank());
        onAll(members, seat -> assertTrue(seat.comm().grow().isEmpty()));
        Setup misfit = Link.TCP
                .setup()
                .and(builder -> builder.transport(CommOptions.Transport.SHM).initTimeout(Duration.ofSeconds(3)));
        Call<Void> refused = join(add(new ThreadRank()), place, 1, ANY_SIZE, misfit);
        admit(members, place, 2, Link.TCP.setup());
        assertInstanceOf(
                CommTimeoutException.class,
                assertThrows(AssertionError.class, refused::get).getCause());
    }

    @Test
    void aMemberThatFreezesJustAfterGrowingDoesNotFailTheOldCommunicatorsClose() throws IOException {
        String place = place("address");
        Setup setup = Link.TCP.setup().and(builder -> builder.shutdownTimeout(Duration.ofMillis(300)));
        ProcessRank frozen = ProcessRank.take();
        List<Rank> members = start(place, setup, new ThreadRank(), frozen);
        Call<Void> joining = join(add(new ThreadRank()), place, 2, ANY_SIZE, setup);
        onAll(members, seat -> {
            Optional<P2PComm> larger = seat.comm().grow();
            while (larger.isEmpty()) {
                Thread.sleep(5);
                larger = seat.comm().grow();
            }
            seat.use(larger.get());
        });
        joining.get();
        frozen.stop();
        members.getFirst().run(seat -> {
            seat.world().close();
            assertEquals(3, seat.comm().worldSize());
        });
    }

    @Test
    void aWorldOfOneGrowsAndKeepsItsBuffersButNotItsSplits() throws IOException {
        String place = place("address");
        Rank first = start(place, Link.SHM.setup(), new ThreadRank()).getFirst();
        Rank newcomer = add(new ThreadRank());
        Call<Void> joining = join(newcomer, place, 1, 2, Link.SHM.setup());
        Call<Void> root = first.start(seat -> {
            try (CommBuffer state = seat.comm().allocate(DataType.INT8, 1 << 20, Device.CPU)) {
                P2PComm split = seat.comm().split(0, 0);
                assertThrows(IllegalStateException.class, split::grow);
                growTo(seat, 2);
                assertThrows(IllegalStateException.class, split::barrier);
                state.segment().fill((byte) 7);
                seat.comm().broadcast(state, 0);
            }
        });
        joining.get();
        newcomer.run(seat -> {
            byte[] state = new byte[1 << 20];
            seat.comm().broadcast(CommBuffer.of(state), 0);
            assertEquals(7, state[state.length - 1]);
        });
        root.get();
    }

    @Test
    void withNoJobNobodyIsWaitingAndWithNoRendezvousNobodyCan() {
        try (P2PComm alone = P2PComm.fromEnvironment()) {
            assertEquals(Optional.empty(), alone.grow());
            assertFalse(alone.joinedLate());
        }
        LocalJob.run(2, LocalJob.Network.LOOPBACK, comm -> assertThrows(IllegalStateException.class, comm::grow));
    }

    @ParameterizedTest
    @ValueSource(strings = {"address", "folder"})
    void aJobWithNoIdentityCannotGrow(String kind) throws IOException {
        Setup nameless = builder -> builder.secret(Setup.SECRET);
        onAll(start(place(kind), nameless, new ThreadRank(), new ThreadRank()), seat -> {
            Joiner.assertMentions(assertThrows(IllegalStateException.class, seat.comm()::grow), "P2PCOMM_JOB_ID");
            seat.comm().barrier();
        });
    }

    @Test
    void aMemberIsNoNewcomerToItsOwnJob() throws IOException {
        String rendezvous = "P2PCOMM_RENDEZVOUS=" + place("address");
        add(ProcessRank.special(List.of("env", "P2PCOMM_RANK=0", "P2PCOMM_WORLD_SIZE=1", rendezvous)))
                .run(_ -> {
                    CommOptions options = Link.TCP.setup().options();
                    try (P2PComm first = P2PComm.fromEnvironment(options)) {
                        assertEquals(Optional.empty(), first.grow());
                        Joiner.assertMentions(
                                assertThrows(IllegalStateException.class, () -> P2PComm.fromEnvironment(options)),
                                "split()");
                    }
                    P2PComm.fromEnvironment(options).close();
                });
    }

    @ParameterizedTest
    @ValueSource(strings = {"different secrets", "different jobs"})
    @Tag("slow")
    void aStrangerIsNotTakenIn(String reason) throws IOException {
        String place = place("address");
        Rank member = start(place, Link.TCP.setup(), new ThreadRank()).getFirst();
        Setup other = Link.TCP
                .setup()
                .and(builder -> (reason.contains("jobs") ? builder.jobId("other") : builder.secret("another secret"))
                        .initTimeout(Duration.ofSeconds(3)));
        Call<Void> stranger = join(add(new ThreadRank()), place, 1, 2, other);
        Job.await(() -> {
            member.run(seat -> assertEquals(Optional.empty(), seat.comm().grow()));
            return stranger.isDone();
        });
        stranger.fails(CommTimeoutException.class, reason);
    }

    /** It is stopped once it is called in, costs the job one wait, and gets in after it has woken. */
    @Test
    @Tag("slow")
    void aNewcomerThatStallsCostsABoundedWait() throws IOException {
        String place = place("folder");
        Setup setup = Link.SHM.setup().impatient();
        List<Rank> members = start(place, setup, new ThreadRank(), new ThreadRank());
        ProcessRank slow = add(ProcessRank.take());
        slow.run(_ -> GrowSoak.strikeIn("PeerListener.connect", Posix.SIGSTOP, 0, () -> {}));
        Call<Void> joining = join(slow, place, 1, 2, setup);
        Call<Void> growing = members.getFirst().start(seat -> growTo(seat, 3));
        Call<Void> alsoGrowing = members.getLast().start(seat -> growTo(seat, 3));
        slow.awaitStop();

        Rank healthy = add(new ThreadRank());
        join(healthy, place, 1, 2, setup).get();
        List.of(growing, alsoGrowing).forEach(Call::get);
        members.add(healthy);
        onAll(members, Traffic::check);

        slow.resume();
        onAll(members, seat -> growTo(seat, 4));
        joining.get();
        members.add(slow);
        onAll(members, Traffic::check);
    }
}
