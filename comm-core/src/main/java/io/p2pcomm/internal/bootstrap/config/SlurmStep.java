package io.p2pcomm.internal.bootstrap.config;

import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/** What Slurm's variables say about a job step, which is one call of {@code srun}. */
final class SlurmStep {
    private SlurmStep() {}

    /** Returns the first node of a compressed list, such as {@code n[01-04,07],gpu[1-2]x[3-4]}. */
    static String firstNode(String list) {
        String firstOfEachRange = list.replaceAll("\\[([0-9]+)[-,0-9]*]", "$1");
        return Endpoint.host(firstOfEachRange.split(",", 2)[0]);
    }

    /**
     * Tells whether this task hosts a rendezvous on the step's first node. Task 0 need not be there, so that node's own
     * first task does. Empty if the rendezvous is elsewhere, or Slurm does not say where this task is.
     */
    static Optional<Boolean> hosts(Endpoint rendezvous, Variables variables) {
        Optional<String> node = variables.parsed("SLURMD_NODENAME", Endpoint::host);
        Optional<Integer> localId = variables.number("SLURM_LOCALID");
        return variables
                .parsed("SLURM_STEP_NODELIST", SlurmStep::firstNode)
                .filter(first -> node.isPresent() && localId.isPresent())
                .filter(first -> (rendezvous.host() + ".").startsWith(first + "."))
                .map(first -> node.equals(Optional.of(first)) && localId.equals(Optional.of(0)));
    }

    /**
     * Tells whether the step's variables are only left over. {@code sbatch} hands its whole environment to the batch script,
     * so a script that was submitted from within a step looks like that step's task 0.
     */
    static boolean isInherited(Variables variables, Supplier<List<AncestorProcess>> ancestors) {
        if (!variables.has("SLURM_STEP_NUM_TASKS")
                || !variables.text("SLURM_PROCID").equals(Optional.of("0"))) {
            return false;
        }
        for (AncestorProcess ancestor : ancestors.get()) {
            if (ancestor.name().matches("slurm_script|slurmstepd: \\[[0-9]+\\.(batch|interactive).*")) {
                return true;
            }
            if (ancestor.name().matches("slurmstepd: \\[[0-9]+\\.[0-9].*")) {
                return false;
            }
        }
        return contradictsStep(variables);
    }

    /** For a container that hides its ancestors. Slurm sets SLURM_GTIDS, this node's tasks, anew for a batch script. */
    private static boolean contradictsStep(Variables variables) {
        Optional<String> tasksHere = variables.text("SLURM_GTIDS");
        if (!tasksHere.orElse("0").equals("0")) {
            return false;
        }
        int tasks = variables.number("SLURM_STEP_NUM_TASKS").orElseThrow();
        boolean noNodeHasOneTask = variables
                .text("SLURM_STEP_TASKS_PER_NODE")
                .map(counts -> !counts.matches("(.*,)?1([(,].*)?"))
                .orElse(tasks > 1 && variables.number("SLURM_STEP_NUM_NODES").equals(Optional.of(1)));
        return (tasksHere.isPresent() && noNodeHasOneTask)
                || variables.number("SLURM_NTASKS").orElse(tasks) < tasks;
    }
}
