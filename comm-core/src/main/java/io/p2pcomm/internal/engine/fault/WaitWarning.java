package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.progress.Deadlines;
import java.time.Duration;
import java.util.BitSet;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Logs that a group's collective has waited long. The lowest rank that has arrived goes first and tells the others, which
 * then keep quiet; the quiet time doubles with each warning, from whichever rank.
 */
public final class WaitWarning {
    private static final Logger LOG = LoggerFactory.getLogger(WaitWarning.class);

    private static final long TURN_NANOS = 250_000_000;
    private static final int TURNS = 8;
    private static final long LONGEST_QUIET_NANOS = TimeUnit.DAYS.toNanos(1);

    private final Roster roster;
    private final long afterNanos;
    private long quietNanos;
    private long warnedAt;

    /** A zero {@code after} stands for never. */
    public WaitWarning(Roster roster, Duration after) {
        this.roster = roster;
        this.afterNanos = Deadlines.nanos(after);
    }

    /** Looks at the collective under way, and the ranks that have not arrived in it. */
    public void watch(Collective call, BitSet missing, long now) {
        Members members = roster.members();
        int arrivedBelow = members.rank() - missing.get(0, members.rank()).cardinality();
        long turn = Math.min(arrivedBelow, TURNS) * TURN_NANOS;
        long waited = call.nanosWaited(now);
        boolean quiet = quietNanos > 0 && now - warnedAt < quietNanos + turn;
        boolean wanted = afterNanos > 0 && !Deadlines.isEndless(call.timeoutNanos());
        if (!wanted || missing.isEmpty() || waited < afterNanos + turn || quiet) {
            return;
        }
        keepQuiet(now);
        roster.tellAll(Notice.of(Notice.Topic.WARNED, roster.context(), call.sequence(), ""));
        BitSet jobRanks = members.jobRanks(missing);
        BitSet shown = members.shown(missing);
        LOG.warn(
                "{} has waited {} for {}{}, which {} not arrived; 'p2pcomm status' shows what every rank is doing",
                call.title(),
                Deadlines.format(Duration.ofMillis(waited / 100_000_000 * 100)),
                Members.list(shown),
                shown.equals(jobRanks) ? "" : " (" + Members.list(jobRanks) + " of the job)",
                missing.cardinality() == 1 ? "has" : "have");
    }

    /** Another member has logged the warning. */
    public void onWarned(long now) {
        // Several that warned at the same moment count once.
        if (now - warnedAt >= quietNanos / 2 || quietNanos == 0) {
            keepQuiet(now);
        }
    }

    private void keepQuiet(long now) {
        quietNanos = Math.min(Math.max(afterNanos, 2 * quietNanos), LONGEST_QUIET_NANOS);
        warnedAt = now;
    }
}
