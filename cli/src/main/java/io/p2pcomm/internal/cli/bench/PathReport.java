package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.Internals;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * The paths that a job's ranks use, the same on every rank.
 *
 * @param facts each statement with the ranks for which it holds
 */
public record PathReport(Map<String, SequencedSet<Integer>> facts) {
    static final String SHM = "link: shared memory";
    static final String TCP = "link: TCP";
    static final String FABRIC = "link: libfabric";
    static final String NO_GPU = "GPU: none";
    static final String IPC = "between GPUs: CUDA IPC";
    static final String STAGED = "between GPUs: staged through pinned host memory";

    static final String HIDDEN_GPUS =
            "other ranks' GPUs: hidden from this process, which rules out CUDA IPC. Let every rank see"
                    + " all GPUs of its host, and choose one by P2PCOMM_DEVICE if need be; under Slurm, ask for --gpus-per-node"
                    + " in place of --gpus-per-task";

    /** Past the size up to which messages between GPUs are staged anyway. */
    private static final int TRIAL_BYTES = 64 << 10;

    /**
     * A collective.
     *
     * @param tryGpus whether to send a message between each two GPUs first, which shows whether IPC works but takes a
     *     context on each
     */
    public static PathReport gather(P2PComm comm, boolean tryGpus) {
        List<String> gpuIds = tryGpus ? tryGpus(comm) : List.of();
        Internals.Paths paths = Internals.paths(comm);
        boolean gpu = tryGpus ? comm.device().isCuda() : !paths.visibleGpus().isEmpty();
        String mine = facts(paths, gpu, gpuIds).stream().distinct().collect(Collectors.joining("\0"));
        List<byte[]> all = comm.fence(mine.getBytes(StandardCharsets.UTF_8));
        Map<String, SequencedSet<Integer>> facts = new LinkedHashMap<>();
        for (int rank = 0; rank < all.size(); rank++) {
            for (String fact : new String(all.get(rank), StandardCharsets.UTF_8).split("\0", -1)) {
                facts.computeIfAbsent(fact, _ -> new TreeSet<>()).add(rank);
            }
        }
        return new PathReport(facts);
    }

    /** Returns the id of each rank's GPU, or nothing for a rank that has none. */
    private static List<String> tryGpus(P2PComm comm) {
        Device device = comm.device();
        String id = device.isCuda() ? Internals.paths(comm).visibleGpus().get(device.ordinal()) : "";
        List<String> ids = comm.fence(id.getBytes(StandardCharsets.UTF_8)).stream()
                .map(bytes -> new String(bytes, StandardCharsets.UTF_8))
                .toList();
        if (device.isCuda()) {
            try (CommBuffer out = comm.allocate(DataType.INT8, TRIAL_BYTES, device);
                    CommBuffer in = comm.allocate(DataType.INT8, TRIAL_BYTES, device)) {
                for (int peer = 0; peer < ids.size(); peer++) {
                    if (peer != comm.rank() && !ids.get(peer).isEmpty()) {
                        Request<?> sent = comm.sendAsync(out, peer, 0);
                        comm.recv(in, peer, 0);
                        sent.await();
                    }
                }
            }
        }
        return ids;
    }

    /** @param gpuIds see {@link #tryGpus}; empty if they were not tried */
    static List<String> facts(Internals.Paths paths, boolean gpu, List<String> gpuIds) {
        List<String> facts = new ArrayList<>();
        facts.add(gpu ? "GPU: " + paths.gpu() : NO_GPU + because(paths.gpu()));
        facts.add("sockets: " + (paths.epoll() ? "epoll" : "NIO"));
        facts.add("host kernels: " + (paths.loops().isPresent() ? "C library" : "Java")
                + because(paths.loops().toString()));
        for (Internals.PeerPath peer : paths.peers()) {
            facts.add(
                    switch (peer.link()) {
                        case "shm" -> SHM;
                        case "tcp" ->
                            TCP
                                    + (peer.connections() > 1 ? ", " + peer.connections() + " connections" : "")
                                    + because("no shared memory: " + peer.whyNotShm());
                        default -> "link: " + peer.link();
                    });
            if (gpu) {
                facts.add(peer.ipc() ? IPC : STAGED + because("no CUDA IPC: " + peer.whyNotIpc()));
            }
            String peersGpu = gpuIds.isEmpty() ? "" : gpuIds.get(peer.rank());
            if (gpu
                    && peer.sameHost()
                    && !peer.ipc()
                    && !peersGpu.isEmpty()
                    && !paths.visibleGpus().contains(peersGpu)) {
                facts.add(HIDDEN_GPUS);
            }
        }
        return facts;
    }

    private static String because(String reason) {
        return " (" + reason + ")";
    }

    /** Returns whether some rank has a fact that begins so. */
    boolean has(String start) {
        return facts.keySet().stream().anyMatch(fact -> fact.startsWith(start));
    }

    /** Returns the line for the first fact that begins so. */
    String first(String start) {
        return describe().stream()
                .filter(line -> line.contains(", " + start))
                .findFirst()
                .orElse("for no known reason");
    }

    /** Returns a line for each fact. */
    public List<String> describe() {
        return facts.entrySet().stream()
                .map(fact -> ranges(fact.getValue()) + ", " + fact.getKey())
                .toList();
    }

    /** Writes ranks as in "ranks 0-3,8". */
    static String ranges(SequencedSet<Integer> ranks) {
        List<String> runs = new ArrayList<>();
        for (int first : ranks) {
            if (!ranks.contains(first - 1)) {
                int last = first;
                while (ranks.contains(last + 1)) {
                    last++;
                }
                runs.add(first == last ? Integer.toString(first) : first + "-" + last);
            }
        }
        return (ranks.size() == 1 ? "rank " : "ranks ") + String.join(",", runs);
    }
}
