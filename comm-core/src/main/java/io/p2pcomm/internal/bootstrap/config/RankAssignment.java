package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommOptions;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;

/** What the environment says about this process's place in a job. */
public sealed interface RankAssignment {
    /** No launcher started this process. */
    record Alone() implements RankAssignment {}

    /** Every rank's address is listed. */
    record Listed(String self, List<String> peers) implements RankAssignment {}

    /** A launcher gave this process its rank, and the ranks find each other at a rendezvous. */
    record Launched(int rank, int worldSize, OptionalInt localRank, MeetingPlace place) implements RankAssignment {}

    /** Reads the peer list in the options if there is one, or else the variables of the innermost launcher. */
    static RankAssignment read(Settings settings, Map<String, String> environment) {
        CommOptions options = settings.join().options();
        Variables all = new Variables(environment);
        Variables variables =
                SlurmStep.isInherited(all, AncestorProcess::ofThisProcess) ? all.without("SLURM_STEP_") : all;
        Optional<LauncherKind> launcher =
                options.self().isPresent() || options.peers().isPresent()
                        ? Optional.of(LauncherKind.PEER_LIST)
                        : LauncherKind.innermost(variables, AncestorProcess::ofThisProcess);
        return launcher.map(kind -> kind.assignment(options, variables, AncestorProcess::ofThisProcess))
                .orElseGet(() -> UnknownLauncher.assignment(options, variables));
    }
}
