package io.p2pcomm.internal.cli;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.bench.CopyLimits;
import io.p2pcomm.internal.cli.bench.MemoryKind;
import io.p2pcomm.internal.cli.bench.PathReport;
import io.p2pcomm.internal.cli.bench.Reduction;
import io.p2pcomm.internal.cli.bench.Setup;
import io.p2pcomm.internal.cli.bench.Sweep;
import io.p2pcomm.internal.cli.bench.Table;
import io.p2pcomm.internal.cli.bench.Workload;
import io.p2pcomm.internal.cli.rank.Failures;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.TypeConversionException;

@Command(
        name = "bench",
        customSynopsis = "p2pcomm bench OP [-n N | --self ADDR --peers A,B,...] [OPTIONS]",
        description = {
            "Times an operation over a range of sizes, and checks the data that it moves.",
            "Options, columns and bandwidths are those of nccl-tests. With no job given or in the environment, it"
                    + " starts 2 ranks."
        },
        footer = {
            "  p2pcomm bench allgather -n 2 -b 8 -e 64M -f 2",
            "  p2pcomm bench allreduce -n 4 -d half --algorithm ring --csv",
            "  p2pcomm bench allgather -n 2 --device cuda -b 1M -e 512M",
            "  mpirun -n 16 p2pcomm bench alltoall --iters 20"
        })
final class BenchCommand extends JobCommand {
    private static final long MIN_LIMIT_BYTES = 1 << 20;
    private static final long MAX_LIMIT_BYTES = 256 << 20;

    @Parameters(
            paramLabel = "OP",
            converter = BenchValues.OperationNames.class,
            completionCandidates = BenchValues.OperationNames.class,
            description = "One of ${COMPLETION-CANDIDATES}.")
    Workload workload = Workload.ALLGATHER;

    @Option(
            names = "-n",
            paramLabel = "N",
            description = "Starts N ranks on this host. Beside --nproc-per-node, --self or --peers, which settle the"
                    + " ranks, it means --iters, as in nccl-tests.")
    @Nullable
    Integer ranksOrIterations;

    @Option(names = "--nproc-per-node", paramLabel = "N", description = "Starts N ranks on this host.")
    @Nullable
    Integer ranks;

    @Option(
            names = {"-b", "--minbytes"},
            paramLabel = "SIZE",
            converter = BenchValues.Size.class,
            description = "The first size. Default: 8.")
    long minBytes = 8;

    @Option(
            names = {"-e", "--maxbytes"},
            paramLabel = "SIZE",
            converter = BenchValues.Size.class,
            description = "The last size. Default: 64M, or the first if that is more.")
    @Nullable
    Long maxBytes;

    @Option(
            names = {"-f", "--stepfactor"},
            paramLabel = "F",
            description = "The factor between sizes. Default: 2.")
    int factor = 2;

    @Option(
            names = "--iters",
            paramLabel = "N",
            description = "Timed calls for each size. Default: as many as last 50 ms.")
    int iterations;

    @Option(
            names = {"-w", "--warmup_iters"},
            paramLabel = "N",
            description = "Untimed calls before them. Default: 5. With 0, the JIT compiler gets no warm-up either.")
    int warmups = 5;

    @Option(
            names = {"-d", "--datatype"},
            paramLabel = "TYPE",
            description = "A DataType, half, float, double or all. Default: float32.")
    String type = "float32";

    @Option(
            names = {"-o", "--op"},
            paramLabel = "OPERATOR",
            description = "sum, prod, min, max or avg. Default: sum.")
    Reduction reduction = Reduction.SUM;

    @Option(
            names = {"-r", "--root"},
            paramLabel = "RANK",
            description = "The root. Default: 0.")
    int root;

    @Option(names = "--algorithm", paramLabel = "NAME", description = "Forces an algorithm, such as ring.")
    @Nullable
    String algorithm;

    @Option(
            names = "--memory",
            paramLabel = "KIND",
            description = "allocated (by the library), plain (off the heap) or heap. Default: allocated.")
    MemoryKind memory = MemoryKind.ALLOCATED;

    @Option(
            names = "--device",
            paramLabel = "cpu|cuda",
            description = "Where the buffers are. Default: cpu. With cuda, the GPU's copy limits are measured too.")
    DeviceChoice device = DeviceChoice.CPU;

    @Option(names = "--csv", description = "Prints CSV, and the header's comments on standard error.")
    boolean csv;

    @Override
    @Nullable
    Integer prepare() {
        try {
            var _ = setups(device == DeviceChoice.CUDA ? Device.cuda(0) : Device.CPU);
            var _ = sweep();
            var _ = options();
        } catch (TypeConversionException e) {
            throw new ParameterException(spec.commandLine(), Failures.describe(e), e);
        }
        if (ranksOrIterations != null && !ranksAreSettled() && peers.isInOuterJob()) {
            System.err.println("p2pcomm: -n " + ranksOrIterations
                    + " starts that many new ranks; to time the job in the environment, give --iters instead");
        }
        return orTwoWithoutJob(ranksAreSettled() ? ranks : ranksOrIterations);
    }

    @Override
    CommOptions options() {
        CommOptions.Builder options = CommOptions.builder();
        if (algorithm != null) {
            options.algorithm(BenchValues.algorithm(workload, algorithm));
        }
        return options.build();
    }

    @Override
    int work(P2PComm comm) throws IOException {
        if (root < 0 || root >= comm.worldSize()) {
            throw new IllegalArgumentException("-r " + root + " is not a rank of a job of " + comm.worldSize());
        }
        Device place = device.on(comm);
        Sweep sweep = sweep();
        PrintStream nowhere = new PrintStream(OutputStream.nullOutputStream());
        Table table = comm.rank() == 0 ? new Table(System.out, System.err, csv) : new Table(nowhere, nowhere, csv);
        table.comment(Main.Version.line() + " bench " + workload + ": " + settings(comm, sweep));
        PathReport.gather(comm, place.isCuda()).describe().forEach(table::comment);
        if (place.isCuda() && comm.rank() == 0) {
            // The other ranks are waiting in their next collective, so the GPU is idle.
            long bytes = Math.clamp(sweep.maxBytes(), MIN_LIMIT_BYTES, MAX_LIMIT_BYTES);
            CopyLimits.measure(place, bytes).describe().forEach(table::comment);
        }
        comm.barrier();

        table.header();
        List<Sweep.Result> results = new ArrayList<>();
        for (Setup setup : setups(place)) {
            sweep.run(comm, setup, result -> {
                table.row(result);
                results.add(result);
            });
        }
        long wrong = results.stream().mapToLong(Sweep.Result::wrong).sum();
        if (wrong > 0) {
            CommException failure = new CommException(wrong + " elements were wrong");
            Failures.noteShared(failure);
            throw failure;
        }
        table.requireWritten();
        return 0;
    }

    private boolean ranksAreSettled() {
        return ranks != null || peers.isGiven();
    }

    Sweep sweep() {
        int calls = ranksAreSettled() && ranksOrIterations != null ? ranksOrIterations : iterations;
        return new Sweep(minBytes, maxBytes == null ? Math.max(minBytes, 64 << 20) : maxBytes, factor, calls, warmups);
    }

    private List<Setup> setups(Device place) {
        List<DataType> types = BenchValues.types(type);
        return types.stream()
                .filter(each -> types.size() == 1 || reduction != Reduction.AVG || each.isFloatingPoint())
                .map(each -> new Setup(workload, each, reduction, root, memory, place))
                .toList();
    }

    private String settings(P2PComm comm, Sweep sweep) {
        return String.format(
                        Locale.ROOT,
                        "ranks %d, device %s, memory %s, algorithm %s%s, iters %s, warmup %d",
                        comm.worldSize(),
                        device,
                        memory,
                        algorithm == null ? "not given" : algorithm,
                        workload.reduces() ? ", op " + reduction : "",
                        sweep.iterations() == 0 ? "auto" : sweep.iterations(),
                        warmups)
                .toLowerCase(Locale.ROOT);
    }
}
