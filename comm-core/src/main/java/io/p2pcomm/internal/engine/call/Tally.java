package io.p2pcomm.internal.engine.call;

import java.util.Arrays;
import java.util.BitSet;
import java.util.List;

/** Counts a communicator's calls, bytes and waits. Needs the rank's lock. */
public final class Tally {
    /** The counts at one moment. Ranks are the communicator's. */
    public record Totals(
            long calls, long bytesSent, long bytesReceived, long waitedNanos, List<Long> waitedNanosByRank) {}

    private final Members members;
    private final CallLedger ledger;
    private final long[] waitedByRank;
    private long calls;
    private long bytesSent;
    private long bytesReceived;
    private long waited;

    public Tally(Members members, CallLedger ledger) {
        this.ledger = ledger;
        this.members = members;
        this.waitedByRank = new long[members.size()];
    }

    public void addCall(long sent, long received) {
        calls++;
        ledger.countCall();
        bytesSent += sent;
        bytesReceived += received;
    }

    void addWait(BitSet jobRanks, long nanos) {
        waited += nanos;
        for (int jobRank = jobRanks.nextSetBit(0); jobRank >= 0; jobRank = jobRanks.nextSetBit(jobRank + 1)) {
            waitedByRank[members.rankOf(jobRank)] += nanos;
        }
    }

    public void addWaitFor(int member, long nanos) {
        waited += nanos;
        waitedByRank[member] += nanos;
    }

    public long calls() {
        return calls;
    }

    public Totals totals() {
        return new Totals(
                calls,
                bytesSent,
                bytesReceived,
                waited,
                Arrays.stream(waitedByRank).boxed().toList());
    }
}
