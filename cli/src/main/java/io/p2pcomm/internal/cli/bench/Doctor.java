package io.p2pcomm.internal.cli.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.cli.rank.Failures;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;

/** Joins the ranks of a job again for each path, and moves and checks data over it. */
public final class Doctor {
    private static final Duration PATIENCE = Duration.ofSeconds(30);

    /** One that goes eagerly, and one that takes several chunks. */
    private static final List<Long> COUNTS = List.of(3L, 300_000L);

    /** A path, the settings that lead to it where it exists, and the facts that show that it was taken or why not. */
    private enum Path {
        SHARED_MEMORY("shared memory", Transport.AUTO, Cuda.OFF, PathReport.SHM, PathReport.TCP),
        TCP("TCP", Transport.TCP, Cuda.OFF, PathReport.TCP, PathReport.TCP),
        CUDA_IPC("CUDA IPC", Transport.AUTO, Cuda.AUTO, PathReport.IPC, PathReport.STAGED),
        CUDA_STAGED("CUDA staged", Transport.AUTO, Cuda.STAGED, PathReport.STAGED, PathReport.NO_GPU);

        private final String title;
        private final Transport transport;
        private final Cuda cuda;
        private final String taken;
        private final String instead;

        Path(String title, Transport transport, Cuda cuda, String taken, String instead) {
            this.title = title;
            this.transport = transport;
            this.cuda = cuda;
            this.taken = taken;
            this.instead = instead;
        }
    }

    private final P2PComm job;
    private final CommOptions base;
    private final Consumer<String> lines;

    /** {@code base} holds the settings that all the trials share. */
    public Doctor(P2PComm job, CommOptions base, Consumer<String> lines) {
        this.job = job;
        this.base = base;
        this.lines = lines;
    }

    /** A collective. Returns whether every path that exists works. */
    public boolean examine() {
        PathReport used = PathReport.gather(job, true);
        lines.accept("In use:");
        used.describe().forEach(line -> lines.accept("  " + line));
        lines.accept("Trials:");
        boolean healthy = true;
        for (Path path : Path.values()) {
            healthy &= examine(path, used);
        }
        return healthy;
    }

    private boolean examine(Path path, PathReport used) {
        String outcome;
        String problem = "";
        try {
            outcome = attempt(path, used);
        } catch (CommException | IllegalArgumentException e) {
            outcome = "";
            problem = "FAILED on rank " + job.rank() + ": " + Failures.describe(e);
        }
        List<String> problems =
                exchange(problem).stream().filter(text -> !text.isEmpty()).toList();
        lines.accept(String.format(
                Locale.ROOT, "  %-14s %s", path.title, problems.isEmpty() ? outcome : problems.getFirst()));
        return problems.isEmpty();
    }

    private String attempt(Path path, PathReport used) {
        if (job.worldSize() == 1) {
            return "not tried: one rank has no peers";
        } else if (path.cuda != Cuda.OFF && used.has(PathReport.NO_GPU)) {
            return "not available: " + used.first(PathReport.NO_GPU);
        }
        CommOptions options = base.toBuilder()
                .transport(path.transport)
                .cuda(path.cuda)
                .initTimeout(PATIENCE)
                .operationTimeout(PATIENCE)
                .build();
        try (P2PComm comm = P2PComm.join(Rendezvous.using(this::exchange), job.rank(), job.worldSize(), options)) {
            PathReport found = PathReport.gather(comm, true);
            if (!found.has(path.taken)) {
                return "not available: " + found.first(path.instead);
            }
            check(comm, comm.device());
            return used.has(path.taken) ? "works, in use" : "works, not in use: " + whyUnused(path);
        }
    }

    private static String whyUnused(Path path) {
        return switch (path) {
            case SHARED_MEMORY -> "P2PCOMM_TRANSPORT rules it out";
            case TCP -> "shared memory is faster";
            case CUDA_IPC -> "P2PCOMM_CUDA or P2PCOMM_TRANSPORT rules it out";
            case CUDA_STAGED -> "CUDA IPC is faster";
        };
    }

    private static void check(P2PComm comm, Device device) {
        for (MemoryKind memory : device.isCuda() ? List.of(MemoryKind.ALLOCATED) : List.of(MemoryKind.values())) {
            for (Workload workload : List.of(Workload.ALLGATHER, Workload.ALLREDUCE)) {
                for (long count : COUNTS) {
                    Setup setup = new Setup(workload, DataType.FLOAT32, Reduction.SUM, 0, memory, device);
                    try (Trial trial = new Trial(comm, setup, count)) {
                        long wrong = comm.allreduce(trial.check(), ReduceOp.SUM);
                        if (wrong > 0) {
                            throw new CommException(workload + " of " + count + " floats in " + memory + " memory got "
                                    + wrong + " wrong");
                        }
                    }
                }
            }
        }
    }

    private List<String> exchange(String mine) {
        return job.fence(mine.getBytes(UTF_8)).stream()
                .map(bytes -> new String(bytes, UTF_8))
                .toList();
    }
}
