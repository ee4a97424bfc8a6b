package io.p2pcomm.failure;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/**
 * The program behind {@code scripts/soak}: runs several {@link SoakJob}s or {@link ResetSoak}s at a time until they have had enough
 * faults, or {@link GrowSoak}s until they have grown back often enough.
 */
final class Soak {
    enum Count {
        JOBS,
        CHECKED_CALLS,
        KILLS,
        FREEZES,
        PAUSES,
        RESETS_ONE_WAY,
        RESETS_BOTH_WAYS,
        FAULTS_DURING_A_SHRINK,
        SHRINKS,
        SHRINKS_WITHOUT_A_MAJORITY,
        GROWTHS,
        FAULTS_DURING_A_GROW,
        SPLIT_BRAINS,
        HANGS,
        WRONG_DATA,
        WRONG_BLAME_OR_ERROR,
        LEAKS
    }

    enum Mode {
        SIGNALS,
        GROW,
        RESET
    }

    private final Map<Count, Long> totals = new EnumMap<>(Count.class);

    private Soak() {}

    /** Takes the number of faults, the first job's seed, how many jobs run at a time, and the mode. */
    public static void main(String[] args) throws InterruptedException {
        int faults = Integer.parseInt(args[0]);
        AtomicLong seeds = new AtomicLong(Long.parseLong(args[1]));
        Mode mode = Mode.valueOf(args[3]);
        long start = System.nanoTime();
        Soak soak = new Soak();
        List<Thread> lanes = new ArrayList<>();
        for (int lane = 0; lane < Integer.parseInt(args[2]); lane++) {
            // On a few cores, dozens of JVMs that start together would look frozen.
            Thread.sleep(lane == 0 ? 0 : 3000);
            BooleanSupplier wanted = () -> soak.done(mode) < faults && soak.problems() < 10;
            lanes.add(Thread.ofPlatform().start(() -> {
                while (wanted.getAsBoolean()) {
                    switch (mode) {
                        case SIGNALS -> soak.runJob(seeds.getAndIncrement());
                        case GROW -> soak.runGrowingJob(seeds.getAndIncrement());
                        case RESET -> soak.runResetJobs(seeds, wanted);
                    }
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
        System.exit(soak.problems() == 0 && soak.done(mode) >= faults ? 0 : 1);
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

    private void runGrowingJob(long seed) {
        GrowSoak job = null;
        try {
            job = new GrowSoak(this, seed);
            job.run();
        } catch (AssertionError | RuntimeException | IOException | InterruptedException problem) {
            add(kindOf(problem), 1);
            problem.printStackTrace();
            System.err.println("FAILED " + job);
        }
        add(Count.JOBS, 1);
        System.err.println(total(Count.GROWTHS) + " growths: " + job);
    }

    /** Runs jobs on one set of hosts, until no more are wanted or one has gone wrong. */
    private void runResetJobs(AtomicLong seeds, BooleanSupplier wanted) {
        try (ResetSoak jobs = new ResetSoak(this)) {
            try {
                while (wanted.getAsBoolean()) {
                    add(Count.JOBS, 1);
                    jobs.run(seeds.getAndIncrement());
                    System.err.println(done(Mode.RESET) + " resets: " + jobs);
                }
            } catch (AssertionError | RuntimeException | InterruptedException problem) {
                add(kindOf(problem), 1);
                problem.printStackTrace();
                System.err.println("FAILED " + jobs);
            }
        }
    }

    private long done(Mode mode) {
        return switch (mode) {
            case SIGNALS -> faults();
            case GROW -> total(Count.GROWTHS);
            case RESET -> total(Count.RESETS_ONE_WAY, Count.RESETS_BOTH_WAYS);
        };
    }

    private static Count kindOf(Throwable problem) {
        if (problem instanceof Call.Hang) {
            return Count.HANGS;
        }
        return problem.getCause() instanceof Traffic.WrongData ? Count.WRONG_DATA : Count.WRONG_BLAME_OR_ERROR;
    }

    private long faults() {
        return total(Count.KILLS, Count.FREEZES, Count.PAUSES, Count.RESETS_ONE_WAY, Count.RESETS_BOTH_WAYS);
    }

    private long problems() {
        return total(Count.HANGS, Count.WRONG_DATA, Count.WRONG_BLAME_OR_ERROR, Count.LEAKS, Count.SPLIT_BRAINS);
    }

    private synchronized long total(Count... counts) {
        return Stream.of(counts)
                .mapToLong(count -> totals.getOrDefault(count, 0L))
                .sum();
    }
}
