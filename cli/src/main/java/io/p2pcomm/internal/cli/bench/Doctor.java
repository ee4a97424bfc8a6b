package io.p2pcomm.internal.cli.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.cli.rank.Failures;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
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
        FABRIC("libfabric", Transport.TCP, Cuda.OFF, PathReport.FABRIC, PathReport.TCP),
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
        return path == Path.FABRIC ? attemptFabric(used) : attempt(path, "off", used);
    }

    /** Tries the provider that is asked for, or else that of a host's RDMA cards. One that nobody uses need not work. */
    private String attemptFabric(PathReport used) {
        String asked = Settings.resolve(base, System.getenv()).fabric();
        List<String> cards = RdmaCards.describe();
        String provider = "";
        String missing = asked.equals("off") && cards.isEmpty() ? "no RDMA card" : "";
        try {
            provider = missing.isEmpty() ? Internals.findFabric(asked.equals("off") ? "auto" : asked) : "";
        } catch (CommException e) {
            missing = e.getMessage() + (cards.isEmpty() ? "" : ", though there is " + String.join(" and ", cards));
        }
        Optional<String> lack = exchange(missing.isEmpty() ? "" : "rank " + job.rank() + ", " + missing).stream()
                .filter(text -> !text.isEmpty())
                .findFirst();
        if (lack.isPresent()) {
            return "not available: " + lack.get();
        }
        try {
            return attempt(Path.FABRIC, provider, used);
        } catch (CommException e) {
            if (used.has(PathReport.FABRIC)) {
                throw e;
            }
            return "not in use, and does not work: " + Failures.describe(e);
        }
    }

    private String attempt(Path path, String fabric, PathReport used) {
        CommOptions options = base.toBuilder()
                .fabric(fabric)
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
            return used.has(path.taken) ? "works, in use" : "works, not in use: " + whyUnused(path, fabric, used);
        }
    }

    private static String whyUnused(Path path, String fabric, PathReport used) {
        return switch (path) {
            case SHARED_MEMORY -> "P2PCOMM_TRANSPORT rules it out";
            case TCP -> used.has(PathReport.FABRIC) ? "libfabric takes its place" : "shared memory is faster";
            case FABRIC -> "P2PCOMM_FABRIC='" + fabric + "' uses it between hosts";
            case CUDA_IPC -> "P2PCOMM_CUDA or P2PCOMM_TRANSPORT rules it out";
            case CUDA_STAGED -> "CUDA IPC is faster";
        };
    }

    private static void check(P2PComm comm, Device device) {
        for (MemoryKind memory : device.isCuda() ? List.of(MemoryKind.ALLOCATED) : List.of(MemoryKind.values())) {
            for (Workload workload : List.of(Workload.ALLGATHER, Workload.ALLREDUCE)) {
                for (long count : COUNTS) {
                    try (Trial trial = new Trial(comm, Setup.ofFloats(workload, memory, device), count)) {
                        trial.check(trial::call);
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
