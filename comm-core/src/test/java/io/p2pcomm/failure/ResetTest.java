package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.CommException;
import io.p2pcomm.PeerFailedException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A closed connection proves nothing: who goes on when a firewall resets it, and when a rank on another host dies. */
@Tag("slow")
class ResetTest {
    private Hosts hosts;

    @BeforeEach
    void makeHosts() {
        hosts = new Hosts(3);
        assumeTrue(hosts.get(0).hasFirewall(), "needs nftables");
    }

    @AfterEach
    void removeHosts() {
        if (hosts != null) {
            hosts.close();
        }
    }

    private List<ProcessRank> join(Setup setup, int... hostOfEach) {
        List<ProcessRank> ranks =
                Arrays.stream(hostOfEach).mapToObj(hosts::start).toList();
        hosts.join(ranks, setup.and(builder -> builder.peerTimeout(Duration.ofSeconds(4))));
        return ranks;
    }

    private static List<Call<Void>> work(List<ProcessRank> ranks) {
        return ranks.stream()
                .map(rank -> rank.start(seat -> SoakJob.work(seat, 0, Integer.MAX_VALUE)))
                .toList();
    }

    private static Call<Integer> shrink(ProcessRank rank) {
        return rank.ask(seat -> {
            seat.shrink();
            Traffic.check(seat);
            return seat.comm().worldSize();
        });
    }

    @ParameterizedTest
    @CsvSource({"TCP, 1, IN", "NIO, 1, OUT", "TCP, 1, BOTH", "SHM, 0, BOTH"})
    void ofTwoLivingRanksOnlyTheLowerGoesOn(Link link, int secondHost, Hosts.Direction direction) {
        List<ProcessRank> ranks = join(link.setup(), 0, secondHost);
        List<Call<Void>> calls = work(ranks);

        hosts.reset(secondHost, direction, List.of(0));

        calls.forEach(call -> call.fails(PeerFailedException.class, "was lost", "has died or is cut off"));
        List<Call<Integer>> shrinks = ranks.stream().map(ResetTest::shrink).toList();
        assertEquals(1, shrinks.get(0).get());
        shrinks.get(1).fails(CommException.class, "no majority", "no witness");
    }

    @Test
    void aDeathThatNobodyWitnessedCountsAsSilence() {
        List<ProcessRank> ranks = join(Link.TCP.setup(), 0, 1);
        Call<Void> call = ranks.get(1).start(seat -> seat.comm().barrier());

        long death = ranks.get(0).kill();

        call.blames(0, "rank 0 was lost").endedWithin(Duration.ofSeconds(1), death);
        shrink(ranks.get(1)).fails(CommException.class, "no majority", "no witness");
    }

    @Test
    void aNeighbourIsAWitnessAlsoForAGroupThatItIsNotIn() {
        List<ProcessRank> ranks = join(Link.TCP.setup(), 0, 0, 1);
        ranks.stream()
                .map(rank -> rank.start(seat -> {
                    seat.use(seat.comm().split(seat.comm().rank() % 2, 0));
                    seat.comm().barrier();
                }))
                .toList()
                .forEach(Call::get);

        ranks.get(0).kill();

        ranks.get(2).start(seat -> seat.comm().barrier()).blames(0);
        assertEquals(1, shrink(ranks.get(2)).get());
    }

    /** Rank 0 is the witness of rank 2, and outside the group of ranks 1 to 3. It stays in touch with all of them. */
    @Test
    void theEndOfAVoterDoesNotCountForARankThatItLeftOut() {
        List<ProcessRank> ranks = join(Link.TCP.setup(), 1, 0, 1, 2);
        ranks.stream()
                .map(rank -> rank.start(seat -> {
                    seat.use(seat.comm().split(Math.min(seat.comm().rank(), 1), 0));
                    seat.comm().barrier();
                }))
                .toList()
                .forEach(Call::get);
        hosts.get(0).resetPorts("7001-7003");
        work(ranks.subList(1, 4)).forEach(call -> call.fails(PeerFailedException.class));
        List<Call<Integer>> shrinks = List.of(shrink(ranks.get(2)), shrink(ranks.get(3)));
        shrinks.forEach(call -> assertEquals(2, call.get()));

        ranks.get(2).kill();

        ranks.get(3).start(seat -> seat.comm().barrier()).blames(0);
        assertEquals(1, shrink(ranks.get(3)).get());
        shrink(ranks.get(1)).fails(CommException.class, "no majority");
    }
}
