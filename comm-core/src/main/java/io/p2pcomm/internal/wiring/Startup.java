package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommOptions;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.Settings;
import java.util.List;
import java.util.stream.IntStream;

/** The ways to prepare a rank. */
public final class Startup {
    private Startup() {}

    public static Membership withPeers(String self, List<String> peers, CommOptions options) {
        return of(Job.ofPeers(self, peers), resolve(options));
    }

    public static Membership fromEnvironment(CommOptions options) {
        Settings settings = resolve(options);
        return of(Job.fromEnvironment(settings, System.getenv()), settings);
    }

    public static Membership at(Rendezvous rendezvous, int rank, int worldSize, CommOptions options) {
        return of(Job.of(rendezvous, rank, worldSize), resolve(options));
    }

    public static List<Membership> onLoopback(int ranks, CommOptions options) {
        Settings settings = resolve(options);
        List<Job> jobs = Job.onLoopback(ranks);
        DescriptorLimit.requireForThreads(ranks);
        return jobs.stream().map(job -> of(job, settings)).toList();
    }

    public static List<Membership> inMemory(int ranks, CommOptions options) {
        List<Job> jobs = Job.onLoopback(ranks);
        Settings settings = resolve(options);
        MemoryWiring wiring = new MemoryWiring(ranks, settings);
        return IntStream.range(0, ranks)
                .mapToObj(rank ->
                        new Membership(rank, ranks, new Generations(jobs.get(rank), settings), _ -> wiring.join(rank)))
                .toList();
    }

    private static Membership of(Job job, Settings settings) {
        Generations generations = new Generations(job, settings);
        return new Membership(job.rank(), job.worldSize(), generations, generations::joinFirst);
    }

    private static Settings resolve(CommOptions options) {
        return Settings.resolve(options, System.getenv());
    }
}
