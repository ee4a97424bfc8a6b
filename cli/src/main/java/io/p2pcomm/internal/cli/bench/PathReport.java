package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.P2PComm;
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
    static final String NO_GPU = "GPU: none";
    static final String IPC = "between GPUs: CUDA IPC";
    static final String STAGED = "between GPUs: staged through pinned host memory";

    /** A collective. */
    public static PathReport gather(P2PComm comm) {
        String mine = facts(comm).stream().distinct().collect(Collectors.joining("\0"));
        List<byte[]> all = comm.fence(mine.getBytes(StandardCharsets.UTF_8));
        Map<String, SequencedSet<Integer>> facts = new LinkedHashMap<>();
        for (int rank = 0; rank < all.size(); rank++) {
            for (String fact : new String(all.get(rank), StandardCharsets.UTF_8).split("\0", -1)) {
                facts.computeIfAbsent(fact, _ -> new TreeSet<>()).add(rank);
            }
        }
        return new PathReport(facts);
    }

    private static List<String> facts(P2PComm comm) {
        Internals.Paths paths = Internals.paths(comm);
        boolean gpu = comm.device().isCuda();
        List<String> facts = new ArrayList<>();
        facts.add(gpu ? "GPU: " + paths.gpu() : NO_GPU + because(paths.gpu()));
        facts.add("sockets: " + (paths.epoll() ? "epoll" : "NIO"));
        for (Internals.Peer peer : paths.peers()) {
            if (peer.rank() != comm.rank()) {
                facts.add(
                        switch (peer.link()) {
                            case "shm" -> SHM;
                            case "tcp" -> TCP + because("no shared memory: " + peer.whyNotShm());
                            default -> "link: " + peer.link();
                        });
                if (gpu) {
                    facts.add(peer.ipc() ? IPC : STAGED + because("no CUDA IPC: " + peer.whyNotIpc()));
                }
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
