package io.p2pcomm.internal.cli;

import io.p2pcomm.internal.cli.launch.Placement;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options for a job on several hosts, which every command that launches ranks has. They are torchrun's. */
final class HostOptions {
    private static final int TORCHRUN_PORT = 29500;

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

    boolean isGiven() {
        return hosts != 1 || host != null || masterHost != null || masterPort != null;
    }

    boolean spansHosts() {
        return hosts > 1;
    }

    /** Returns this host's part in the job, if it is to run so many ranks. */
    Placement placement(int ranks) {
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
