package io.p2pcomm.internal.cli;

import io.p2pcomm.CommOptions;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.cli.launch.FailurePolicy;
import io.p2pcomm.internal.cli.launch.JobOutput;
import io.p2pcomm.internal.cli.launch.UserProgram;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** A command whose ranks run this program again, with the same arguments. */
abstract class JobCommand implements Callable<Integer> {
    enum DeviceChoice {
        CPU,
        CUDA;

        Device on(P2PComm comm) {
            if (this == CUDA && !comm.device().isCuda()) {
                throw new IllegalArgumentException(
                        "--device cuda needs a GPU: " + Internals.paths(comm).gpu());
            }
            return this == CUDA ? comm.device() : Device.CPU;
        }
    }

    @Spec
    CommandSpec spec = CommandSpec.create();

    @Mixin
    HostOptions hosts = new HostOptions();

    @Mixin
    PeerOptions peers = new PeerOptions();

    @Mixin
    RankOptions rank = new RankOptions();

    /** Checks the options. Returns how many ranks to launch, or null if this process is to be one rank. */
    abstract @Nullable Integer prepare();

    /** Does one rank's work, and returns its exit status. */
    abstract int work(P2PComm comm) throws IOException;

    CommOptions options() {
        return CommOptions.defaults();
    }

    @Override
    public final Integer call() throws IOException, InterruptedException {
        if (RankProperties.isRank()) {
            try (P2PComm comm = P2PComm.fromEnvironment(options())) {
                return work(comm);
            }
        }
        Integer ranks = prepare();
        List<String> arguments = spec.root().commandLine().getParseResult().originalArgs();
        UserProgram self = new UserProgram(List.of(), List.of(), Main.class.getName(), arguments);
        if (ranks == null && hosts.isGiven()) {
            throw new IllegalArgumentException(
                    "the options for several hosts need -n, the number of ranks on this one");
        } else if (ranks == null) {
            throw rank.become(self, peers);
        } else if (peers.isGiven()) {
            throw new IllegalArgumentException("give a number of ranks to start, or --self with the peers, not both");
        }
        try (JobOutput output = new JobOutput(false, RankProperties.onTerminal(), null)) {
            return rank.launch(self, Map.of(), hosts.placement(ranks), FailurePolicy.DEFAULT, output);
        }
    }

    /** For commands that have nothing to show with one rank. */
    final @Nullable Integer orTwoWithoutJob(@Nullable Integer ranks) {
        return ranks == null && !peers.namesJob() ? Integer.valueOf(2) : ranks;
    }
}
