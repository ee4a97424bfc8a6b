package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.config.MeetingPlace.JobName;
import java.net.InetAddress;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Supplier;

/**
 * The programs that start ranks, and the variables by which they say so. The order is the one in which they usually
 * nest, innermost first.
 */
enum LauncherKind {
    LAUNCH("p2pcomm launch", "", "P2PCOMM_RANK", "P2PCOMM_WORLD_SIZE", "P2PCOMM_LOCAL_RANK", ""),
    PEER_LIST("a peer list", "", "P2PCOMM_SELF", "P2PCOMM_PEERS", "", ""),
    TORCHRUN("torchrun", "torchrun|pt_elastic", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"),
    OPEN_MPI(
            "mpirun",
            "prte.*|orte.*|mpirun|mpiexec",
            "OMPI_COMM_WORLD_RANK",
            "OMPI_COMM_WORLD_SIZE",
            "OMPI_COMM_WORLD_LOCAL_RANK",
            "OMPI_COMM_WORLD_LOCAL_SIZE"),
    HYDRA("mpiexec", "(hydra_)?pmi_proxy", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    HYDRA_PORT("mpiexec", "(hydra_)?pmi_proxy", "PMI_ID", "PMI_PORT", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
    SLURM("srun", "slurmstepd.*", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "");

    private final String title;
    private final String parentNames;
    private final String rank;
    private final String size;
    private final String localRank;
    private final String localSize;

    LauncherKind(String title, String parentNames, String rank, String size, String localRank, String localSize) {
        this.title = title;
        this.parentNames = parentNames;
        this.rank = rank;
        this.size = size;
        this.localRank = localRank;
        this.localSize = localSize;
    }

    /**
     * Returns the launcher nearest to this process. Variables are inherited, so several may be present: the nearest is
     * the one whose values are the first to be missing on the way up through the ancestors.
     */
    static Optional<LauncherKind> innermost(Variables variables, Supplier<List<AncestorProcess>> ancestors) {
        List<LauncherKind> present = Arrays.stream(values())
                .filter(each -> each.isPresent(variables))
                .toList();
        for (AncestorProcess ancestor : present.size() > 1 ? ancestors.get() : List.<AncestorProcess>of()) {
            List<LauncherKind> added = present.stream()
                    .filter(each -> each.wasAddedBelow(ancestor, variables))
                    .toList();
            if (!added.isEmpty()) {
                // Slurm's daemon passes on a whole foreign environment, so all of it looks new. But a peer list that
                // looks new came from a wrapper script.
                return added.stream()
                        .filter(each -> ancestor.name().matches(each.parentNames) && !added.contains(PEER_LIST))
                        .filter(_ -> !ancestor.name().isEmpty())
                        .findFirst()
                        .or(() -> Optional.of(added.getFirst()));
            }
        }
        return present.stream().findFirst();
    }

    private boolean isPresent(Variables variables) {
        return switch (this) {
            // Half of our own pair is a mistake to report, not the absence of a job.
            case LAUNCH, PEER_LIST -> variables.has(rank) || variables.has(size);
            // RANK is a common name, and srun can set PMI_RANK too.
            case TORCHRUN -> variables.has(rank) && variables.has(size) && variables.has("MASTER_ADDR");
            case HYDRA, HYDRA_PORT -> variables.has(rank) && variables.has(size) && variables.has(localSize);
            // A batch script has SLURM_PROCID, but nothing of a step.
            case OPEN_MPI, SLURM -> variables.has(rank) && variables.has(size);
        };
    }

    /** Returns the variables that tell one of this launcher's jobs from another, alike on every rank. */
    private List<String> idVariables() {
        return switch (this) {
            case LAUNCH -> List.of("P2PCOMM_RENDEZVOUS", "P2PCOMM_RUN_ID");
            case PEER_LIST, HYDRA, HYDRA_PORT -> List.of();
            case TORCHRUN -> List.of("MASTER_PORT", "TORCHELASTIC_RUN_ID");
            case OPEN_MPI -> List.of("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid");
            case SLURM -> List.of("SLURM_JOB_ID", "SLURM_STEP_ID");
        };
    }

    /** Tells whether this launcher's variables were set by the ancestor or by one of its descendants. */
    private boolean wasAddedBelow(AncestorProcess ancestor, Variables variables) {
        Variables theirs = new Variables(ancestor.environment());
        return !variables.text(rank).equals(theirs.text(rank))
                || !variables.text(size).equals(theirs.text(size))
                || idVariables().stream().anyMatch(name -> !variables.text(name).equals(theirs.text(name)));
    }

    RankAssignment assignment(CommOptions options, Variables variables, Supplier<List<AncestorProcess>> ancestors) {
        if (this == PEER_LIST) {
            return new RankAssignment.Listed(
                    options.self().or(() -> variables.text(rank)).orElseThrow(() -> unset(rank)),
                    options.peers()
                            .or(() -> variables.parsed(size, PeerList::parse))
                            .orElseThrow(() -> unset(size)));
        }
        int ownRank = variables.number(rank).orElseThrow(() -> unset(rank));
        int worldSize = worldSize(variables, ownRank);
        try {
            Ranks.check(ownRank, worldSize);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(rank + " and " + size + ": " + e.getMessage(), e);
        }
        OptionalInt local = variables.number(localRank).map(OptionalInt::of).orElse(OptionalInt.empty());
        if (this == TORCHRUN
                && local.orElse(-1) == 0
                && variables.number(localSize).orElse(0) != 1) {
            local = OptionalInt.of(Ranks.ZERO_OR_VIRTUAL);
        }
        // With a rendezvous, a job of one can grow.
        if (worldSize == 1
                && (this != LAUNCH || !(options.rendezvous().isPresent() || variables.has("P2PCOMM_RENDEZVOUS")))) {
            return new RankAssignment.Alone();
        }
        boolean oneHost = this == SLURM
                ? variables.number("SLURM_STEP_NUM_NODES").equals(Optional.of(1))
                : variables.number(localSize).equals(Optional.of(worldSize));
        Endpoint rendezvous = rendezvous(options, variables, oneHost);
        MeetingPlace place = new MeetingPlace(
                rendezvous,
                oneHost ? Optional.empty() : freeMasterPort(variables),
                jobName(variables, oneHost, ancestors),
                this == SLURM && !oneHost ? SlurmStep.hosts(rendezvous, variables) : Optional.empty(),
                // Kubernetes' training operators give rank 0 "localhost" as MASTER_ADDR, and the others its real name.
                this == TORCHRUN && !oneHost && rendezvous.port() == 0);
        return new RankAssignment.Launched(ownRank, worldSize, local, place);
    }

    private int worldSize(Variables variables, int ownRank) {
        Optional<Integer> worldSize = this == HYDRA_PORT
                ? variables.parsed(
                        size, proxy -> HydraPort.worldSize(Endpoint.parse(proxy).port(), ownRank))
                : variables.number(size);
        return worldSize.orElseThrow(() -> unset(size));
    }

    /** Kubernetes' training operators set torchrun's variables with no agent to hold the port, and may forward no other. */
    private Optional<Integer> freeMasterPort(Variables variables) {
        return this == TORCHRUN && !variables.has("TORCHELASTIC_RUN_ID")
                ? variables
                        .text("MASTER_PORT")
                        .filter(port -> port.matches("[1-9][0-9]{0,4}"))
                        .map(Integer::valueOf)
                        .filter(port -> port <= 65535)
                : Optional.empty();
    }

    /** Returns where the job meets; port 0 leaves the port to be derived from the job's id. */
    Endpoint rendezvous(CommOptions options, Variables variables, boolean oneHost) {
        // If this job was started from inside a rank of `p2pcomm launch`, P2PCOMM_RENDEZVOUS belongs to the outer job.
        boolean outers = this != LAUNCH && LAUNCH.isPresent(variables);
        Optional<Endpoint> given = options.rendezvous()
                .map(Endpoint::parse)
                .or(() -> outers ? Optional.empty() : variables.parsed("P2PCOMM_RENDEZVOUS", Endpoint::parse));
        if (given.isPresent() || oneHost) {
            return given.orElse(Endpoint.of(InetAddress.getLoopbackAddress(), 0));
        }
        Optional<String> host = switch (this) {
            case TORCHRUN -> variables.parsed("MASTER_ADDR", Endpoint::host);
            case SLURM -> variables.parsed("SLURM_STEP_NODELIST", SlurmStep::firstNode);
            default -> Optional.empty();
        };
        String why = this == LAUNCH ? rank + " is set" : title + " started ranks on several hosts";
        return new Endpoint(
                host.orElseThrow(() -> new IllegalArgumentException(
                        why + ", so set P2PCOMM_RENDEZVOUS to a free host:port of rank 0's host, for every rank")),
                0);
    }

    JobName jobName(Variables variables, boolean oneHost, Supplier<List<AncestorProcess>> ancestors) {
        if (this == LAUNCH) {
            // The rendezvous is left out, as hosts may spell it differently.
            return variables
                    .text("P2PCOMM_RUN_ID")
                    .map(id -> new JobName(id, true))
                    .orElse(JobName.NONE);
        }
        StringBuilder text = new StringBuilder(name());
        idVariables()
                .forEach(name -> text.append(' ').append(variables.text(name).orElse("")));
        if (oneHost && this == TORCHRUN) {
            // Agents on different hosts count restarts differently.
            text.append(' ').append(variables.text("TORCHELASTIC_RESTART_COUNT").orElse(""));
        }
        boolean unique = switch (this) {
            // A job that is given no --rdzv-id is called "none".
            case TORCHRUN ->
                !variables.text("TORCHELASTIC_RUN_ID").orElse("none").equals("none");
            case OPEN_MPI -> idVariables().stream().anyMatch(variables::has);
            case SLURM -> idVariables().stream().allMatch(variables::has);
            case LAUNCH, PEER_LIST, HYDRA, HYDRA_PORT -> false;
        };
        if (oneHost && (this == HYDRA || this == HYDRA_PORT)) {
            // Hydra gives a job no name, but one process of its own starts all the ranks on a host.
            for (AncestorProcess ancestor : ancestors.get()) {
                if (ancestor.name().matches(parentNames) || wasAddedBelow(ancestor, variables)) {
                    return new JobName(
                            text + " " + ancestor.pid(), ancestor.name().matches(parentNames));
                }
            }
        }
        return new JobName(text.toString(), unique);
    }

    private IllegalArgumentException unset(String name) {
        return new IllegalArgumentException(name + " is not set; " + rank + " and " + size + " go together");
    }
}
