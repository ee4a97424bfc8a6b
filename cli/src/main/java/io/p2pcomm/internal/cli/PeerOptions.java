package io.p2pcomm.internal.cli;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.config.PeerList;
import io.p2pcomm.internal.bootstrap.config.Settings;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Which rank this process is to be, when it starts no others. */
final class PeerOptions {
    /** A rank's number, and the variables that it needs beyond this process's. */
    record ChosenRank(int rank, int worldSize, Map<String, String> environment) {}

    @Option(names = "--self", paramLabel = "ADDR", description = "This rank's address, as host:port or [v6]:port.")
    @Nullable
    String self;

    @Option(names = "--peers", paramLabel = "A,B,...", description = "Every rank's address, in rank order.")
    @Nullable
    String peers;

    @Option(
            names = "--peers-file",
            paramLabel = "FILE",
            description = "The same from a file, one address a line, in which # starts a comment.")
    @Nullable
    Path peersFile;

    boolean isGiven() {
        return self != null || peers != null || peersFile != null;
    }

    boolean namesJob() {
        return isGiven() || assignment().worldSize() > 1;
    }

    /** For advice only, so variables that make no sense count as no job. */
    boolean isInOuterJob() {
        try {
            return assignment().worldSize() > 1;
        } catch (IllegalArgumentException stale) {
            return false;
        }
    }

    /** Checks the options and the environment as the rank will, so that a mistake is reported before anything starts. */
    ChosenRank assignment() {
        Map<String, String> added = isGiven() ? variables() : Map.of();
        Map<String, String> environment = new HashMap<>(System.getenv());
        environment.putAll(added);
        Job job = Job.fromEnvironment(Settings.resolve(CommOptions.defaults(), environment), environment);
        return new ChosenRank(job.rank(), job.worldSize(), added);
    }

    private Map<String, String> variables() {
        if (peers != null && peersFile != null) {
            throw new IllegalArgumentException("give --peers or --peers-file, not both");
        }
        String address = self != null ? self : System.getenv().getOrDefault("P2PCOMM_SELF", "");
        List<String> list = peersFile != null
                ? PeerList.read(peersFile)
                : PeerList.parse(peers != null ? peers : System.getenv().getOrDefault("P2PCOMM_PEERS", ""));
        if (address.isBlank()) {
            throw new IllegalArgumentException("a list of peers needs --self, this rank's address in it");
        } else if (list.isEmpty()) {
            throw new IllegalArgumentException("--self needs every rank's address, in --peers or --peers-file");
        }
        // A blank variable counts as unset, so what a launch further out has left does not compete.
        return Map.of(
                "P2PCOMM_SELF",
                address,
                "P2PCOMM_PEERS",
                String.join(",", list),
                "P2PCOMM_RANK",
                "",
                "P2PCOMM_WORLD_SIZE",
                "");
    }
}
