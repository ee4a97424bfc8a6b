package io.p2pcomm.internal.cli.launch;

import org.jspecify.annotations.Nullable;

/**
 * What the launcher knows about one rank.
 *
 * @param status the exit status, which is 128 plus the number for a signal, or {@link #RUNNING}
 * @param firstSignNanos when the note or the exit was seen, whichever came first
 */
record RankState(int rank, int status, @Nullable FailureReport note, long firstSignNanos) {
    static final int RUNNING = -1;

    boolean isRunning() {
        return status == RUNNING;
    }

    boolean exitedBadly() {
        return status > 0;
    }

    boolean diedOfSigkill() {
        return signal().equals("SIGKILL");
    }

    /** Whether the rank said that its trouble came from another. */
    boolean follows() {
        return note instanceof FailureReport.Follows;
    }

    /** Whether the rank is known to have failed by itself. A bare exit status could also be a follower's. */
    boolean certainlyAtFault() {
        return note instanceof FailureReport.Threw || (!follows() && !signal().isEmpty());
    }

    String describe() {
        if (note instanceof FailureReport.Threw(String message)) {
            return message;
        }
        return "exit status " + status + (signal().isEmpty() ? "" : " (" + signal() + ")");
    }

    private String signal() {
        return switch (status - 128) {
            case 1 -> "SIGHUP";
            case 2 -> "SIGINT";
            case 4 -> "SIGILL";
            case 6 -> "SIGABRT";
            case 9 -> "SIGKILL";
            case 11 -> "SIGSEGV";
            case 15 -> "SIGTERM";
            default -> status > 128 && status <= 128 + 64 ? "signal " + (status - 128) : "";
        };
    }
}
