package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.failure.Soak.Count;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.StringJoiner;

/**
 * One job of the soak, which loses ranks until one is left. A kill is SIGKILL; a freeze is SIGSTOP until the others have
 * given the rank up; a pause is SIGSTOP for less than the peer timeout, and must fail nothing.
 */
final class SoakJob {
    static final int RANKS = 5;
    private static final Duration PEER_TIMEOUT = Duration.ofSeconds(4);
    private static final int ENDLESS = Integer.MAX_VALUE;

    private final Soak soak;
    private final SplittableRandom random;
    private final List<ProcessRank> everyone;
    private final Link link;
    private final StringJoiner story = new StringJoiner(", ");

    /** The ranks of the newest communicator, in order, and those of them that have not been struck. */
    private List<ProcessRank> members;

    private final List<ProcessRank> healthy;
    private final List<ProcessRank> asleep = new ArrayList<>();
    private final Map<ProcessRank, Call<Void>> interrupted = new HashMap<>();
    private final List<ProcessRank> woken = new ArrayList<>();

    SoakJob(Soak soak, long seed, List<ProcessRank> ranks) {
        this.soak = soak;
        this.random = new SplittableRandom(seed);
        this.everyone = ranks;
        this.members = ranks;
        this.healthy = new ArrayList<>(ranks);
        this.link = seed % 2 == 0 ? Link.SHM : Link.TCP;
        story.add("seed " + seed).add(link.name());
    }

    void run(Job job) throws InterruptedException {
        Setup setup = link.setup().and(builder -> builder.peerTimeout(PEER_TIMEOUT));
        job.join(_ -> setup);
        for (boolean going = true; going && members.size() > 1; ) {
            startWork(4).forEach(Call::get);
            wakeSleepers();
            if (random.nextInt(10) < 3) {
                pause();
            } else {
                going = loseRank();
            }
        }
        wakeSleepers();
        healthy.addAll(woken);
        healthy.stream().map(rank -> rank.start(Seat::shutDown)).toList().forEach(Call::get);
        for (ProcessRank rank : healthy) {
            soak.add(Count.CHECKED_CALLS, rank.ask(seat -> seat.checkedCalls).get());
            Holdings held = rank.ask(_ -> Holdings.settled()).get();
            if (!held.isNothing()) {
                soak.add(Count.LEAKS, 1);
                story.add("LEAKED " + held);
                rank.kill();
            }
        }
    }

    static void work(Seat seat, long seed, int operations) {
        for (int i = 0; i < operations; i++) {
            Traffic.random(seat.comm(), seed + i);
            seat.checkedCalls++;
        }
    }

    private List<Call<Void>> startWork(int operations) {
        long seed = random.nextLong();
        return healthy.stream()
                .map(rank -> rank.start(seat -> work(seat, seed, operations)))
                .toList();
    }

    private void pause() throws InterruptedException {
        List<Call<Void>> calls = startWork(12);
        ProcessRank victim = strike(Count.PAUSES, 10_000);
        Thread.sleep(random.nextInt(1000));
        victim.resume();
        calls.forEach(Call::get);
    }

    /** Returns whether the survivors have a communicator. */
    private boolean loseRank() throws InterruptedException {
        List<Call<Void>> calls = startWork(ENDLESS);
        boolean freezes = random.nextInt(4) > 0;
        int victim = members.indexOf(strike(freezes ? Count.FREEZES : Count.KILLS, 40_000));
        for (int rank = 0; rank < calls.size(); rank++) {
            if (rank != victim) {
                calls.get(rank).blames(victim);
            }
        }
        if (freezes) {
            interrupted.put(members.get(victim), calls.get(victim));
            if (random.nextBoolean()) {
                wakeSleepers();
            }
        }
        if (freezes && healthy.size() == 1 && victim == 0) {
            healthy.getFirst().start(Seat::shrink).fails(CommException.class, "no majority");
            soak.add(Count.SHRINKS_WITHOUT_A_MAJORITY, 1);
            return false;
        }
        shrink(healthy.size() >= 3 && random.nextInt(5) == 0);
        return true;
    }

    private void shrink(boolean withFault) throws InterruptedException {
        List<ProcessRank> callers = List.copyOf(healthy);
        List<Call<Integer>> calls = callers.stream()
                .map(rank -> rank.ask(seat -> seat.use(seat.comm().shrink()).worldSize()))
                .toList();
        ProcessRank victim = null;
        if (withFault) {
            // Two frozen ranks leave a majority only of five.
            boolean freezes = members.size() == RANKS && random.nextBoolean();
            story.add("during the shrink");
            victim = strike(freezes ? Count.FREEZES : Count.KILLS, 2_000);
            soak.add(Count.FAULTS_DURING_A_SHRINK, 1);
        }
        int size = calls.get(callers.indexOf(healthy.getFirst())).get();
        healthy.forEach(
                rank -> assertEquals(size, calls.get(callers.indexOf(rank)).get()));
        soak.add(Count.SHRINKS, 1);
        story.add("shrink to " + size);
        members = size == callers.size() ? callers : List.copyOf(healthy);
        assertEquals(members.size(), size);
        for (ProcessRank rank : healthy) {
            assertEquals(
                    members.indexOf(rank), rank.ask(seat -> seat.comm().rank()).get());
        }
        if (withFault && members.contains(victim)) {
            int culprit = members.indexOf(victim);
            startWork(ENDLESS).forEach(call -> call.blames(culprit));
            shrink(false);
        }
    }

    private ProcessRank strike(Count fault, int withinMicros) throws InterruptedException {
        Thread.sleep(Duration.ofNanos(1000L * random.nextInt(withinMicros)));
        ProcessRank victim = healthy.get(random.nextInt(healthy.size()));
        story.add(fault.name().toLowerCase(Locale.ROOT) + " " + everyone.indexOf(victim));
        soak.add(fault, 1);
        if (fault == Count.KILLS) {
            victim.kill();
        } else {
            victim.stop();
        }
        if (fault != Count.PAUSES) {
            healthy.remove(victim);
        }
        if (fault == Count.FREEZES) {
            asleep.add(victim);
        }
        return victim;
    }

    /** A rank that has been given up has to find that it is the one at fault. */
    private void wakeSleepers() {
        for (ProcessRank sleeper : asleep) {
            story.add("wakes " + everyone.indexOf(sleeper));
            sleeper.resume();
            Call<Void> work = interrupted.remove(sleeper);
            int rank = sleeper.ask(seat -> seat.comm().rank()).get();
            if (work != null) {
                work.blames(rank);
            }
            sleeper.start(seat -> seat.comm().barrier()).fails(PeerFailedException.class);
            woken.add(sleeper);
        }
        asleep.clear();
    }

    @Override
    public String toString() {
        return story.toString();
    }
}
