package io.p2pcomm.failure;

import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;

/** The program behind {@code scripts/soak}: runs several {@link SoakJob}s at a time until they have had enough faults. */
final class Soak {
    enum Count {
        JOBS,
        CHECKED_CALLS,
        KILLS,
        FREEZES,
        PAUSES,
        FAULTS_DURING_A_SHRINK,
        SHRINKS,
        SHRINKS_WITHOUT_A_MAJORITY,
        HANGS,
        WRONG_DATA,
        WRONG_BLAME_OR_ERROR,
        LEAKS
    }

    private final Map<Count, Long> totals = new EnumMap<>(Count.class);

    private Soak() {}

    /** Takes the number of faults, the first job's seed, and how many jobs run at a time. */
    public static void main(String[] args) throws InterruptedException {
        int faults = Integer.parseInt(args[0]);
        AtomicLong seeds = new AtomicLong(Long.parseLong(args[1]));
        long start = System.nanoTime();
        Soak soak = new Soak();
        List<Thread> lanes = new ArrayList<>();
        for (int lane = 0; lane < Integer.parseInt(args[2]); lane++) {
            // On a few cores, dozens of JVMs that start together would look frozen.
            Thread.sleep(lane == 0 ? 0 : 3000);
            lanes.add(Thread.ofPlatform().start(() -> {
                while (soak.faults() < faults && soak.problems() < 10) {
                    soak.runJob(seeds.getAndIncrement());
                }
            }));
        }
        for (Thread lane : lanes) {
            lane.join();
        }
        System.out.printf(
                "%d faults in %d s%n",
                soak.faults(), Duration.ofNanos(System.nanoTime() - start).toSeconds());
        for (Count count : Count.values()) {
            System.out.printf(
                    "%8d %s%n",
                    soak.total(count), count.name().toLowerCase(Locale.ROOT).replace('_', ' '));
        }
        System.exit(soak.problems() == 0 && soak.faults() >= faults ? 0 : 1);
    }

    synchronized void add(Count count, long amount) {
        totals.merge(count, amount, Long::sum);
    }

    private void runJob(long seed) {
        List<ProcessRank> ranks =
                Stream.generate(ProcessRank::take).limit(SoakJob.RANKS).toList();
        SoakJob soakJob = new SoakJob(this, seed, ranks);
        try (Job job = new Job(ranks)) {
            try {
                soakJob.run(job);
            } catch (AssertionError | RuntimeException | InterruptedException problem) {
                add(kindOf(problem), 1);
                problem.printStackTrace();
                System.err.println("FAILED " + soakJob);
                ranks.forEach(ProcessRank::kill);
            }
        }
        add(Count.JOBS, 1);
        System.err.println(faults() + " faults: " + soakJob);
    }

    private static Count kindOf(Throwable problem) {
        if (problem instanceof Call.Hang) {
            return Count.HANGS;
        }
        return problem.getCause() instanceof Traffic.WrongData ? Count.WRONG_DATA : Count.WRONG_BLAME_OR_ERROR;
    }

    private long faults() {
        return total(Count.KILLS, Count.FREEZES, Count.PAUSES);
    }

    private long problems() {
        return total(Count.HANGS, Count.WRONG_DATA, Count.WRONG_BLAME_OR_ERROR, Count.LEAKS);
    }

    private synchronized long total(Count... counts) {
        return Stream.of(counts)
                .mapToLong(count -> totals.getOrDefault(count, 0L))
                .sum();
    }
}
