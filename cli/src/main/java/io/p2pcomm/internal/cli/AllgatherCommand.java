package io.p2pcomm.internal.cli;

import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.gather.AxisRule;
import io.p2pcomm.internal.cli.gather.FileGather;
import io.p2pcomm.internal.cli.gather.JoinOptions;
import io.p2pcomm.internal.cli.gather.ProgressBar;
import io.p2pcomm.internal.cli.gather.ShardFinder;
import io.p2pcomm.internal.cli.rank.Failures;
import io.p2pcomm.internal.cli.rank.RankProperties;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.TypeConversionException;

@Command(
        name = "allgather",
        customSynopsis = {
            "p2pcomm allgather [-n N | --self ADDR --peers A,B,...] [OPTIONS]",
            "                         --input IN --output OUT"
        },
        description = {
            "Joins a file from each rank, and gives every rank the result.",
            "The arrays in .npy, .npz and .safetensors files are joined along an axis, as numpy.concatenate"
                    + " joins them, and other files as bytes. In a path, {rank} or {rank:05d} stands for the rank. The"
                    + " output appears whole or not at all."
        },
        footer = {
            "  p2pcomm allgather -n 4 --input 'part-{rank}.npy' --output all.npy",
            "  p2pcomm allgather -n 8 --input '*.safetensors' --output ../all.safetensors \\",
            "      --axis '*.down_proj.weight=1' --axis '*norm.weight=same' --axis 0",
            "  p2pcomm allgather --self n1:7000 --peers n1:7000,n2:7000 \\",
            "      --input /scratch/mine.bin --output /scratch/all.bin"
        })
final class AllgatherCommand extends JobCommand {
    @Option(
            names = {"-n", "--nproc-per-node"},
            paramLabel = "N",
            description = "Starts N ranks on this host.")
    @Nullable
    Integer ranks;

    @Option(
            names = "--input",
            required = true,
            paramLabel = "IN",
            description = "This rank's shard, or a pattern that matches one file for each rank.")
    String input = "";

    @Option(names = "--output", required = true, paramLabel = "OUT", description = "Where this rank's result goes.")
    String output = "";

    @Option(names = "--device", paramLabel = "cpu|cuda", description = "Where the data is gathered. Default: cpu.")
    DeviceChoice device = DeviceChoice.CPU;

    @Option(names = "--bytes", description = "Joins the files as bytes, whatever they are.")
    boolean asBytes;

    @Option(
            names = "--axis",
            paramLabel = "[GLOB=]N",
            converter = RuleConverter.class,
            description = "Joins the arrays whose name matches along axis N. GLOB=same checks that their copies are"
                    + " equal, and keeps one. Repeatable; the first match wins.")
    List<AxisRule> rules = new ArrayList<>();

    static final class RuleConverter implements ITypeConverter<AxisRule> {
        @Override
        public AxisRule convert(String text) {
            try {
                return new AxisRule(text);
            } catch (IllegalArgumentException e) {
                throw new TypeConversionException(e.getMessage());
            }
        }
    }

    @Override
    @Nullable
    Integer prepare() {
        if (asBytes && !rules.isEmpty()) {
            throw new ParameterException(spec.commandLine(), "give --axis or --bytes, not both");
        }
        return ranks;
    }

    @Override
    int work(P2PComm comm) throws IOException {
        JoinOptions options = new JoinOptions(device.on(comm), JoinOptions.CHUNK_BYTES, asBytes, rules);
        Path to = Path.of(RankProperties.forRank(output, comm.rank()));
        boolean speaks = comm.rank() == 0 || !RankProperties.isSupervised();
        PrintStream terminal =
                speaks && RankProperties.onTerminal() ? System.err : new PrintStream(OutputStream.nullOutputStream());
        FileGather.JoinReport report;
        try (ProgressBar bar = new ProgressBar(terminal)) {
            report = FileGather.run(comm, ShardFinder.find(comm, input), to, options, bar);
        } catch (IllegalArgumentException e) {
            Failures.noteShared(e);
            throw e;
        }
        if (speaks) {
            report.warnings().forEach(warning -> System.err.println("p2pcomm: warning: " + warning));
            String shards = comm.worldSize() == 1 ? "1 shard" : comm.worldSize() + " shards";
            System.out.println(
                    (RankProperties.isSupervised() ? output : to) + ": " + report.description() + ", from " + shards);
        }
        return 0;
    }
}
