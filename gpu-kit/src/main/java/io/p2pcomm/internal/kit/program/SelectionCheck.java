package io.p2pcomm.internal.kit.program;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommOptions;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.bench.MemoryKind;
import io.p2pcomm.internal.cli.bench.Setup;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.cli.bench.Trial;
import io.p2pcomm.internal.cli.bench.Workload;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.StringJoiner;

/**
 * One rank of a job that times every algorithm of an operation beside the selection table's choice, on ordinary host
 * memory. The report gets the choice's time over the best one's, and the log every time. scripts/measure/selection runs it too.
 * Arguments: TRANSPORT BYTES_FOR_EACH_RANK...
 */
public final class SelectionCheck {
    private static final String CHOSEN = "chosen";
    private static final List<Workload> WORKLOADS = Pace.QUICK
            ? List.of(Workload.BROADCAST)
            : List.of(
                    Workload.ALLGATHER,
                    Workload.ALLREDUCE,
                    Workload.BROADCAST,
                    Workload.REDUCE_SCATTER,
                    Workload.ALLTOALL,
                    Workload.PREFIX_SUM,
                    Workload.BARRIER);

    private SelectionCheck() {}

    public static void main(String[] arguments) {
        CommOptions options = CommOptions.builder()
                .cuda(CommOptions.Cuda.OFF)
                .transport(CommOptions.Transport.valueOf(arguments[0]))
                .build();
        List<Long> sizes = Arrays.stream(arguments).skip(1).map(Long::valueOf).toList();
        try (P2PComm job = P2PComm.fromEnvironment(options)) {
            // The library's code is compiled once for all operations, so that none is timed cold.
            for (Workload workload : WORKLOADS) {
                try (Trial trial = trial(job, workload, sizes.getFirst())) {
                    Stopwatch.warmUp(Stopwatch.together(job, trial::call), Pace.WARM_UP);
                }
            }
            for (Workload workload : WORKLOADS) {
                Map<String, P2PComm> contenders = forced(workload, options);
                contenders.put(CHOSEN, job);
                for (long size : workload == Workload.BARRIER ? sizes.subList(0, 1) : sizes) {
                    Map<String, Double> times = time(contenders, workload, size);
                    if (job.rank() == 0) {
                        report(workload, size, job.worldSize(), times);
                    }
                }
                contenders.remove(CHOSEN);
                contenders.values().forEach(P2PComm::close);
            }
        }
    }

    /** Joins once more for each of an operation's algorithms. */
    private static Map<String, P2PComm> forced(Workload workload, CommOptions options) {
        Map<String, P2PComm> forced = new LinkedHashMap<>();
        for (Algorithm algorithm : Algorithm.values()) {
            if (algorithm.name().startsWith(workload.name() + "_")) {
                forced.put(
                        algorithm.name().substring(workload.name().length() + 1).toLowerCase(Locale.ROOT),
                        P2PComm.fromEnvironment(
                                options.toBuilder().algorithm(algorithm).build()));
            }
        }
        return forced;
    }

    private static Trial trial(P2PComm comm, Workload workload, long bytes) {
        long count = workload == Workload.BARRIER ? 0 : bytes / Float.BYTES;
        return new Trial(comm, Setup.ofFloats(workload, MemoryKind.PLAIN, Device.CPU), count);
    }

    private static Map<String, Double> time(Map<String, P2PComm> contenders, Workload workload, long bytes) {
        List<Trial> trials = new ArrayList<>();
        List<Stopwatch.Batch> batches = new ArrayList<>();
        for (P2PComm comm : contenders.values()) {
            Trial trial = trial(comm, workload, bytes);
            trials.add(trial);
            batches.add(Stopwatch.together(comm, trial::call));
        }
        double[] micros = Pace.WATCH.micros(batches);
        for (Trial trial : trials) {
            try (trial) {
                trial.check(trial::call);
            }
        }
        Map<String, Double> times = new LinkedHashMap<>();
        contenders.keySet().forEach(name -> times.put(name, micros[times.size()]));
        return times;
    }

    private static void report(Workload workload, long size, int ranks, Map<String, Double> times) {
        StringJoiner line = new StringJoiner(", ", workload + " of " + size + " bytes, microseconds: ", "");
        times.forEach((name, micros) -> line.add(name + " " + Finding.rounded(micros)));
        System.out.println(line);
        Map.Entry<String, Double> best = Collections.min(times.entrySet(), Map.Entry.comparingByValue());
        double ratio = times.getOrDefault(CHOSEN, Double.NaN) / best.getValue();
        // Runs differ by a tenth or so, which is no reason to name another algorithm.
        String better = ratio > 1.15 ? " (" + best.getKey() + ")" : "";
        String table = "The chosen algorithm's time over the best one's, on " + ranks + " ranks";
        Finding.figure(table, workload.toString(), Finding.size(size), Finding.rounded(ratio) + better);
    }
}
