package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommOptions;
import java.util.List;
import java.util.OptionalInt;

/** Makes sure that a rank of several never runs as a world of one, under a launcher that we know only in part. */
final class UnknownLauncher {
    /** The variables by which launchers give a rank its number, and the size of its job; a few have none for that. */
    private record RankVariables(String rank, String size) {}

    private static final List<RankVariables> KNOWN = List.of(
            new RankVariables("RANK", "WORLD_SIZE"),
            new RankVariables("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            new RankVariables("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
            new RankVariables("PMI_RANK", "PMI_SIZE"),
            new RankVariables("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
            new RankVariables("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"),
            new RankVariables("HOROVOD_RANK", "HOROVOD_SIZE"),
            new RankVariables("PMI_ID", ""),
            new RankVariables("PMIX_RANK", ""),
            new RankVariables("PALS_RANKID", ""),
            new RankVariables("ALPS_APP_PE", ""));

    private static final String TO_RUN_ALONE = "; to run alone on purpose, set P2PCOMM_RANK=0 and P2PCOMM_WORLD_SIZE=1";

    private UnknownLauncher() {}

    static RankAssignment assignment(CommOptions options, Variables variables) {
        for (RankVariables names : KNOWN) {
            if (isNumber(variables, names.rank)
                    && isNumber(variables, names.size)
                    && number(variables, names.size) > 1) {
                return withSize(names, options, variables);
            }
        }
        for (RankVariables names : KNOWN) {
            // RANK is too common a name to mean anything by itself.
            if (!names.rank.equals("RANK") && isNumber(variables, names.rank) && number(variables, names.rank) > 0) {
                throw new IllegalArgumentException(names.rank + "=" + number(variables, names.rank)
                        + " says that this is one rank of several, but nothing gives their number; set P2PCOMM_RANK,"
                        + " P2PCOMM_WORLD_SIZE and P2PCOMM_RENDEZVOUS for every rank" + TO_RUN_ALONE);
            }
        }
        return new RankAssignment.Alone();
    }

    private static RankAssignment withSize(RankVariables names, CommOptions options, Variables variables) {
        int rank = number(variables, names.rank);
        int size = number(variables, names.size);
        Endpoint rendezvous = options.rendezvous()
                .map(Endpoint::parse)
                .or(() -> variables.parsed("P2PCOMM_RENDEZVOUS", Endpoint::parse))
                .orElseThrow(
                        () -> new IllegalArgumentException(names.rank + "=" + rank + " and " + names.size + "=" + size
                                + " say that this is one rank of several, but not where they meet; set P2PCOMM_RENDEZVOUS to a free"
                                + " host:port of rank 0's host, for every rank" + TO_RUN_ALONE));
        OptionalInt localRank =
                variables.number("P2PCOMM_LOCAL_RANK").map(OptionalInt::of).orElse(OptionalInt.empty());
        return new RankAssignment.Launched(rank, size, localRank, MeetingPlace.at(rendezvous));
    }

    private static boolean isNumber(Variables variables, String name) {
        return variables.text(name).filter(value -> value.matches("[0-9]{1,9}")).isPresent();
    }

    private static int number(Variables variables, String name) {
        return variables.number(name).orElseThrow();
    }
}
