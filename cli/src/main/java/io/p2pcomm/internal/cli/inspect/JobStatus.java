package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.status.RankStatus;
import io.p2pcomm.internal.status.StatusFile;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** All ranks of a job at one moment. */
public final class JobStatus {
    final long jobId;
    final List<RankView> ranks;

    JobStatus(long jobId, List<RankView> ranks) {
        this.jobId = jobId;
        this.ranks = ranks;
    }

    /** There are no replies if no rank on this host has answered. */
    static JobStatus of(List<LocalRank> local, List<StatusFile.Reply> replies) {
        StatusFile.Identity any = local.getFirst().owner();
        Map<Integer, LocalRank> here = new HashMap<>();
        local.forEach(rank -> here.put(rank.owner().rank(), rank));
        List<RankView> ranks = new ArrayList<>();
        for (int rank = 0; rank < any.size(); rank++) {
            StatusFile.Reply reply = rank < replies.size() ? replies.get(rank) : new StatusFile.Reply(new byte[0], "");
            RankStatus status = decode(reply.status());
            LocalRank process = here.get(rank);
            long pid = process != null ? process.pid() : status != null ? status.pid() : 0;
            ranks.add(new RankView(
                    rank,
                    status,
                    pid,
                    process != null && process.stopped(),
                    process != null || !replies.isEmpty(),
                    reply.fate()));
        }
        return new JobStatus(any.jobId(), ranks);
    }

    private static @Nullable RankStatus decode(byte[] bytes) {
        try {
            return RankStatus.decode(bytes);
        } catch (IOException _) {
            return null;
        }
    }

    BitSet where(Predicate<RankView> condition) {
        BitSet chosen = new BitSet();
        ranks.forEach(view -> chosen.set(view.rank(), condition.test(view)));
        return chosen;
    }

    /** The ranks that a rank's call waits for. */
    List<RankView> awaitedBy(RankView view) {
        RankStatus.OpenCall call = view.call();
        return call == null
                ? List.of()
                : call.waitsFor().get(0, ranks.size()).stream()
                        .mapToObj(ranks::get)
                        .toList();
    }
}
