package io.p2pcomm.internal.kit.program;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.kit.report.Finding;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * One rank of a job that times every algorithm of an operation beside the selection table's choice, on ordinary host
 * memory. The report gets the choice's time over the best one's, and the log every time.
 * Arguments: TRANSPORT BYTES_FOR_EACH_RANK...
 */
public final class SelectionCheck {
    private static final String CHOSEN = "chosen";
    private static final List<String> OPERATIONS = Stopwatch.QUICK
            ? List.of("broadcast")
            : List.of("allgather", "allreduce", "broadcast", "reduce_scatter", "alltoall", "prefix_sum", "barrier");

    private final CommOptions options;
    private final P2PComm job;
    private final List<Long> sizes;
    private final CommBuffer send;
    private final CommBuffer receive;

    private SelectionCheck(CommOptions options, P2PComm job, List<Long> sizes) {
        this.options = options;
        this.job = job;
        this.sizes = sizes;
        long count = sizes.getLast() / Float.BYTES * job.worldSize();
        this.send = TimedPath.HOST_PLAIN.allocate(job, count);
        this.receive = TimedPath.HOST_PLAIN.allocate(job, count);
    }

    public static void main(String[] arguments) {
        CommOptions options = CommOptions.builder()
                .cuda(CommOptions.Cuda.OFF)
                .transport(CommOptions.Transport.valueOf(arguments[0]))
                .build();
        List<Long> sizes = Arrays.stream(arguments).skip(1).map(Long::valueOf).toList();
        try (P2PComm job = P2PComm.fromEnvironment(options)) {
            SelectionCheck check = new SelectionCheck(options, job, sizes);
            // The library's code is compiled once for all operations, so that none is timed cold.
            OPERATIONS.forEach(operation -> Stopwatch.warmUp(job, check.call(operation, job, sizes.getFirst())));
            OPERATIONS.forEach(check::compare);
        }
    }

    private void compare(String operation) {
        Map<String, P2PComm> forced = new LinkedHashMap<>();
        for (Algorithm algorithm : Algorithm.values()) {
            String name = algorithm.name().toLowerCase(Locale.ROOT);
            if (name.startsWith(operation + "_")) {
                forced.put(
                        name.substring(operation.length() + 1),
                        P2PComm.fromEnvironment(
                                options.toBuilder().algorithm(algorithm).build()));
            }
        }
        for (long size : operation.equals("barrier") ? List.of(sizes.getFirst()) : sizes) {
            Map<String, Double> times = new LinkedHashMap<>();
            forced.forEach(
                    (name, comm) -> times.put(name, Stopwatch.microsTogether(comm, call(operation, comm, size))));
            times.put(CHOSEN, Stopwatch.microsTogether(job, call(operation, job, size)));
            if (job.rank() == 0) {
                report(operation, size, times);
            }
        }
        forced.values().forEach(P2PComm::close);
    }

    private void report(String operation, long size, Map<String, Double> times) {
        System.out.println(operation + " of " + size + " bytes, microseconds: " + times);
        Map.Entry<String, Double> best = Collections.min(times.entrySet(), Map.Entry.comparingByValue());
        double ratio = times.getOrDefault(CHOSEN, Double.NaN) / best.getValue();
        // Runs differ by a tenth or so, which is no reason to name another algorithm.
        String better = ratio > 1.15 ? " (" + best.getKey() + ")" : "";
        String table = "The chosen algorithm's time over the best one's, on " + job.worldSize() + " ranks";
        Finding.figure(table, operation, Finding.size(size), Finding.rounded(ratio) + better);
    }

    private Runnable call(String operation, P2PComm comm, long bytes) {
        long count = bytes / Float.BYTES;
        CommBuffer sendShare = send.slice(0, count);
        CommBuffer receiveShare = receive.slice(0, count);
        CommBuffer sendAll = send.slice(0, count * comm.worldSize());
        CommBuffer receiveAll = receive.slice(0, count * comm.worldSize());
        return switch (operation) {
            case "allgather" -> () -> comm.allgather(sendShare, receiveAll);
            case "allreduce" -> () -> comm.allreduce(sendShare, receiveShare, ReduceOp.SUM);
            case "broadcast" -> () -> comm.broadcast(receiveShare, 0);
            case "reduce_scatter" -> () -> comm.reduceScatter(sendAll, receiveShare, ReduceOp.SUM);
            case "alltoall" -> () -> comm.alltoall(sendAll, receiveAll);
            case "prefix_sum" -> () -> comm.prefixSum(sendShare, receiveShare, ReduceOp.SUM);
            case "barrier" -> comm::barrier;
            default -> throw new IllegalArgumentException(operation);
        };
    }
}
