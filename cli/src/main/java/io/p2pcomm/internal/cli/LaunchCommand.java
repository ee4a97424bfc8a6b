package io.p2pcomm.internal.cli;

import io.p2pcomm.internal.cli.launch.JobOutput;
import io.p2pcomm.internal.cli.launch.Placement;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "launch",
        customSynopsis = "p2pcomm launch -n N [OPTIONS] PROGRAM [ARGS...]",
        description = {
            "Starts and supervises N ranks of a program on this host.",
            "When one fails, it stops the others, says which failed first and exits with that rank's status."
        },
        footer = {
            "  p2pcomm launch -n 4 examples/Allgather.java",
            "  p2pcomm launch -n 8 --tag-output -J-Xmx8g train.jar --epochs 3",
            "  p2pcomm launch --nnodes 2 --node-rank 0 --nproc-per-node 8 \\",
            "      --master-addr n1 --log-dir logs train.jar"
        })
final class LaunchCommand implements Callable<Integer> {
    private static final int TORCHRUN_PORT = 29500;

    @Option(
            names = {"-n", "--nproc-per-node", "--nproc_per_node"},
            required = true,
            paramLabel = "N",
            description = "The number of ranks on this host.")
    int ranks;

    @Option(names = "--tag-output", description = "Begins each line with [RANK].")
    boolean tagged;

    @Option(names = "--keep-going", description = "Leaves the other ranks running when one fails.")
    boolean keepGoing;

    @Option(
            names = {"--log-dir", "--log_dir"},
            paramLabel = "DIR",
            description = "Also keeps each rank's output in DIR/rank-RANK.log.")
    @Nullable
    Path logDir;

    @Option(names = "--nnodes", paramLabel = "N", description = "The number of hosts. Default: 1.")
    int hosts = 1;

    @Option(
            names = {"--node-rank", "--node_rank"},
            paramLabel = "I",
            description = "The number of this host, from 0.")
    @Nullable
    Integer host;

    @Option(
            names = {"--master-addr", "--master_addr"},
            paramLabel = "HOST",
            description = "The address of host 0, where the ranks meet.")
    @Nullable
    String masterHost;

    @Option(
            names = {"--master-port", "--master_port"},
            paramLabel = "PORT",
            description = "The port there. Default: " + TORCHRUN_PORT + ", or any free one for a single host.")
    @Nullable
    Integer masterPort;

    @Mixin
    ProgramOptions program = new ProgramOptions();

    @Mixin
    RankOptions rank = new RankOptions();

    @Override
    public Integer call() throws IOException, InterruptedException {
        try (JobOutput output = new JobOutput(tagged, RankProperties.onTerminal(), logDir)) {
            return rank.launch(program.program(), placement(), output, keepGoing);
        }
    }

    Placement placement() {
        if (hosts > 1 && (host == null || masterHost == null)) {
            throw new IllegalArgumentException(
                    "--nnodes " + hosts + " needs " + (host == null ? "--node-rank" : "--master-addr"));
        }
        return new Placement(
                hosts,
                host == null ? 0 : host,
                ranks,
                masterHost == null ? Placement.LOOPBACK : masterHost.strip().replaceAll("^\\[(.*)]$", "$1"),
                masterPort != null ? masterPort : hosts > 1 ? TORCHRUN_PORT : 0);
    }
}
