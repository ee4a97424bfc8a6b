package io.p2pcomm.internal.cli;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.bench.Doctor;
import io.p2pcomm.internal.cli.launch.Placement;
import io.p2pcomm.internal.cli.rank.Failures;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "doctor",
        customSynopsis = "p2pcomm doctor [-n N | --self ADDR --peers A,B,...] [OPTIONS]",
        description = {
            "Tries every path that this machine has, and says which are used and why the others are not.",
            "With no job given or in the environment, it starts 2 ranks."
        },
        footer = {
            "  p2pcomm doctor",
            "  p2pcomm doctor --self n1:7000 --peers n1:7000,n2:7000",
            "  srun -N 2 p2pcomm doctor"
        })
final class DoctorCommand extends JobCommand {
    @Option(
            names = {"-n", "--nproc-per-node"},
            paramLabel = "N",
            description = "Starts N ranks on this host.")
    @Nullable
    Integer ranks;

    @Override
    @Nullable
    Integer prepare() {
        return orTwoWithoutJob(ranks);
    }

    @Override
    int work(P2PComm comm) throws IOException {
        Consumer<String> lines = comm.rank() == 0 ? System.out::println : _ -> {};
        lines.accept(Main.Version.line() + " on Java " + Runtime.version() + ", " + System.getProperty("os.name") + " "
                + System.getProperty("os.arch") + ", " + Runtime.getRuntime().availableProcessors() + " cores");
        if (!new Doctor(comm, trialOptions(), lines).examine()) {
            CommException failure = new CommException("a path that should work does not");
            Failures.noteShared(failure);
            throw failure;
        }
        return 0;
    }

    /** A job on loopback does not listen on the network for its trials either. */
    private CommOptions trialOptions() {
        String self = System.getenv().getOrDefault("P2PCOMM_SELF", "").strip();
        boolean local = (RankProperties.isSupervised() && !hosts.spansHosts())
                || self.matches("(localhost|127\\.[\\d.]+|\\[::1]):.*");
        return local
                ? CommOptions.builder().networkInterface(Placement.LOOPBACK).build()
                : CommOptions.defaults();
    }
}
