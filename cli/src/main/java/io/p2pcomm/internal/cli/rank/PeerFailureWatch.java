package io.p2pcomm.internal.cli.rank;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.LoggerContextListener;
import ch.qos.logback.classic.turbo.TurboFilter;
import ch.qos.logback.core.spi.FilterReply;
import io.p2pcomm.internal.wiring.Membership;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Marker;
import org.slf4j.helpers.MessageFormatter;

/**
 * Sees the record that the library logs when a communicator fails, whatever the log level. A rank that catches the
 * exception and exits with a status of its own is then still known to be a follower. It also passes on
 * the records of joining and shrinking, which a launcher that replaces ranks needs.
 */
final class PeerFailureWatch extends TurboFilter implements LoggerContextListener {
    /** The record's first line: this rank, then the failure, which begins with the rank at fault. */
    private static final Pattern RECORD = Pattern.compile("rank (\\d+) of \\d+: (rank (\\d{1,9}) .*)");

    void installIn(LoggerContext logs) {
        logs.addTurboFilter(this);
        logs.addListener(this);
    }

    /** A program that sets logback up anew begins with a reset, which drops all filters. */
    @Override
    public void onReset(LoggerContext logs) {
        logs.addTurboFilter(this);
    }

    @Override
    public boolean isResetResistant() {
        return true;
    }

    @Override
    public void onStart(LoggerContext logs) {}

    @Override
    public void onStop(LoggerContext logs) {}

    @Override
    public void onLevelChange(Logger logger, Level level) {}

    @Override
    public FilterReply decide(
            @Nullable Marker marker,
            Logger logger,
            Level level,
            @Nullable String format,
            Object @Nullable [] arguments,
            @Nullable Throwable thrown) {
        if (Membership.JOINED.equals(format)) {
            Failures.send(new FailureReport.HasJoined());
        } else if (Membership.LEFT_BEHIND.equals(format)
                && arguments != null
                && arguments[0] instanceof Long pid
                && arguments[1] instanceof Integer rank) {
            Failures.send(new FailureReport.LeftBehind(pid, rank));
        } else if (format != null
                && level.isGreaterOrEqual(Level.WARN)
                && logger.getName().startsWith("io.p2pcomm.")) {
            Matcher record = RECORD.matcher(MessageFormatter.basicArrayFormat(format, arguments));
            if (record.lookingAt() && !record.group(1).equals(record.group(3))) {
                Failures.noteLoss(Integer.parseInt(record.group(3)), record.group(2));
            }
        }
        return FilterReply.NEUTRAL;
    }
}
