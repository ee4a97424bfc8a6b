package io.p2pcomm;

import io.p2pcomm.internal.bootstrap.config.Durations;
import io.p2pcomm.internal.engine.call.Tally;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/**
 * What one rank has done on one communicator, as it stood at {@link P2PComm#stats}. A split, shrunk or grown communicator
 * starts from zero.
 */
public final class CommStats {
    private static final int RANKS_SHOWN = 3;

    private final Tally.Totals totals;

    CommStats(Tally.Totals totals) {
        this.totals = totals;
    }

    /** Returns how many collectives, sends and receives have ended. */
    public long calls() {
        return totals.calls();
    }

    /** Returns the payload that this rank has sent, whether it was lent or copied. It depends on the algorithms. */
    public long bytesSent() {
        return totals.bytesSent();
    }

    /** Returns the payload that this rank has received. */
    public long bytesReceived() {
        return totals.bytesReceived();
    }

    /** Returns for how long calls stood still until a peer had done its part. Waits of some microseconds do not count. */
    public Duration waited() {
        return Duration.ofNanos(totals.waitedNanos());
    }

    /** Returns the part of {@link #waited} that a rank was waited for. A wait for several ranks counts for each. */
    public Duration waitedFor(int rank) {
        List<Long> byRank = totals.waitedNanosByRank();
        if (rank < 0 || rank >= byRank.size()) {
            throw new IllegalArgumentException("rank " + rank + " is not between 0 and " + (byRank.size() - 1));
        }
        return Duration.ofNanos(byRank.get(rank));
    }

    @Override
    public String toString() {
        StringJoiner latest = new StringJoiner(", ", " (", ")").setEmptyValue("");
        IntStream.range(0, totals.waitedNanosByRank().size())
                .boxed()
                .filter(rank -> waitedFor(rank).toMillis() > 0)
                .sorted(Comparator.comparing(this::waitedFor).reversed())
                .limit(RANKS_SHOWN)
                .forEach(rank -> latest.add(Durations.format(waitedFor(rank)) + " for rank " + rank));
        return calls() + " calls, " + bytesSent() + " bytes sent, " + bytesReceived() + " bytes received, waited "
                + Durations.format(waited()) + latest;
    }
}
