package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.failure.Soak.Count;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/**
 * Jobs of the soak on three hosts, in each of which a firewall begins to reset the connections between living ranks. The
 * processes serve one job after another. Two groups that work after a shrink, neither within the other, are a split brain.
 */
final class ResetSoak implements AutoCloseable {
    private static final int HOSTS = 3;
    private static final Duration PEER_TIMEOUT = Duration.ofSeconds(4);

    private final Soak soak;
    private final Hosts hosts = new Hosts(HOSTS);
    private final List<ProcessRank> processes = new ArrayList<>();
    private StringJoiner story = new StringJoiner(", ");

    ResetSoak(Soak soak) {
        this.soak = soak;
        IntStream.range(0, 5).forEach(process -> processes.add(hosts.start(process % HOSTS)));
    }

    void run(long seed) throws InterruptedException {
        Random random = Random.from(new SplittableRandom(seed));
        List<ProcessRank> ranks = chooseRanks(random);
        Link link = random.nextBoolean() ? Link.TCP : Link.NIO;
        // Without a transport by name, the ranks of a host share memory.
        Setup setup = link == Link.TCP && random.nextBoolean() ? builder -> builder.secret(Setup.SECRET) : link.setup();
        story = new StringJoiner(", ")
                .add("seed " + seed)
                .add("hosts " + ranks.stream().map(hosts::hostOf).toList());
        hosts.join(ranks, setup.and(builder -> builder.peerTimeout(PEER_TIMEOUT)));
        List<Call<Void>> work = ranks.stream()
                .map(rank -> rank.start(seat -> SoakJob.work(seat, seed << 20, Integer.MAX_VALUE)))
                .toList();
        Thread.sleep(random.nextInt(100));

        int host = hosts.hostOf(ranks.get(random.nextInt(ranks.size())));
        List<Integer> others = ranks.stream()
                .map(hosts::hostOf)
                .filter(other -> other != host)
                .distinct()
                .toList();
        boolean isolated = others.size() == 1 || random.nextInt(3) > 0;
        Hosts.Direction direction = List.of(Hosts.Direction.values()).get(random.nextInt(3));
        hosts.reset(host, direction, isolated ? others : others.subList(0, 1));
        story.add("host " + host + " resets " + direction.name().toLowerCase(Locale.ROOT)
                + (isolated ? "" : " for host " + others.getFirst()));
        soak.add(direction == Hosts.Direction.BOTH ? Count.RESETS_BOTH_WAYS : Count.RESETS_ONE_WAY, 1);
        work.forEach(call -> call.fails(PeerFailedException.class));

        List<ProcessRank> inside =
                ranks.stream().filter(rank -> hosts.hostOf(rank) == host).toList();
        List<ProcessRank> outside =
                ranks.stream().filter(rank -> !inside.contains(rank)).toList();
        int margin = inside.size() - outside.size();
        List<ProcessRank> majority =
                margin > 0 || (margin == 0 && inside.contains(ranks.getFirst())) ? inside : outside;
        List<List<Long>> groups = new ArrayList<>();
        if (isolated && random.nextInt(3) == 0) {
            // The minority comes to its shrink after the others have gone on, and one of them has died since.
            groups.addAll(survive(majority));
            replace(majority.get(random.nextInt(majority.size())));
            hosts.heal(host);
            groups.addAll(survive(majority.equals(inside) ? outside : inside));
        } else {
            groups.addAll(survive(ranks));
        }
        judge(groups);
        if (isolated && direction == Hosts.Direction.BOTH) {
            List<Long> expected =
                    majority.stream().map(rank -> (long) ranks.indexOf(rank)).toList();
            assertEquals(Collections.nCopies(majority.size(), expected), groups);
        }
        hosts.heal(host);
        finish(ranks.stream().filter(processes::contains).toList());
    }

    /** From two to five, in any order, on at least two hosts. */
    private List<ProcessRank> chooseRanks(Random random) {
        while (true) {
            List<ProcessRank> shuffled = new ArrayList<>(processes);
            Collections.shuffle(shuffled, random);
            List<ProcessRank> ranks = shuffled.subList(0, random.nextInt(2, processes.size() + 1));
            if (ranks.stream().map(hosts::hostOf).distinct().count() > 1) {
                return ranks;
            }
        }
    }

    private void replace(ProcessRank victim) {
        story.add("kills a voter");
        soak.add(Count.KILLS, 1);
        soak.add(Count.CHECKED_CALLS, victim.ask(seat -> seat.checkedCalls).get());
        victim.kill();
        processes.set(processes.indexOf(victim), hosts.start(hosts.hostOf(victim)));
    }

    /** Has the ranks shrink, and returns the group of each that then works. */
    private List<List<Long>> survive(List<ProcessRank> ranks) {
        List<Call<List<Long>>> calls = ranks.stream()
                .map(rank -> rank.ask(ResetSoak::shrinkUntilItWorks))
                .toList();
        return calls.stream().map(Call::get).filter(group -> !group.isEmpty()).toList();
    }

    /** Returns the members, as ranks of the job, or none if this rank is refused. */
    private static List<Long> shrinkUntilItWorks(Seat seat) {
        while (true) {
            try {
                seat.shrink();
            } catch (CommException e) {
                if (e.getClass() != CommException.class) {
                    throw e;
                }
                return List.of();
            }
            try {
                long[] members = seat.comm().allgather((long) seat.world().rank());
                SoakJob.work(seat, 0, 3);
                seat.comm().barrier();
                return Arrays.stream(members).boxed().toList();
            } catch (PeerFailedException _) {
                // A rank that was counted in had lost another meanwhile.
            }
        }
    }

    private void judge(List<List<Long>> groups) {
        List<List<Long>> distinct = groups.stream()
                .distinct()
                .sorted(Comparator.comparingInt(List::size))
                .toList();
        story.add("goes on as " + distinct);
        soak.add(distinct.isEmpty() ? Count.SHRINKS_WITHOUT_A_MAJORITY : Count.SHRINKS, 1);
        for (int i = 1; i < distinct.size(); i++) {
            if (!distinct.get(i).containsAll(distinct.get(i - 1))) {
                soak.add(Count.SPLIT_BRAINS, 1);
                story.add("SPLIT BRAIN");
            }
        }
    }

    private void finish(List<ProcessRank> ranks) {
        ranks.forEach(rank -> soak.add(
                Count.CHECKED_CALLS, rank.ask(seat -> seat.checkedCalls).get()));
        ranks.stream().map(rank -> rank.start(Seat::clear)).toList().forEach(Call::get);
        for (Call<Holdings> call :
                ranks.stream().map(rank -> rank.ask(_ -> Holdings.settled())).toList()) {
            if (!call.get().isNothing()) {
                soak.add(Count.LEAKS, 1);
                story.add("LEAKED " + call.get());
            }
        }
    }

    @Override
    public void close() {
        hosts.close();
    }

    @Override
    public String toString() {
        return story.toString();
    }
}
