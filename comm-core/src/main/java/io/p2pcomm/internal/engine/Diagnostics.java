package io.p2pcomm.internal.engine;

import java.util.StringJoiner;

/** Writes out a group's recent and current operations. */
final class Diagnostics {
    private static final int SHOWN = 8;

    private Diagnostics() {}

    static String describe(Group group) {
        Members members = group.members();
        StringJoiner lines = new StringJoiner("\n  ");
        String state = group.failure != null
                ? String.valueOf(group.failure.toException(members, "").getMessage())
                : group.closed ? "shut down" : "working";
        lines.add("rank " + members.rank() + " of " + members.size() + ": " + state);
        Collectives collectives = group.collectives;
        History history = collectives.history;
        for (long sequence = Math.max(0, history.begun() - SHOWN); sequence < history.begun(); sequence++) {
            String progress = sequence < collectives.completed() ? "done" : collectives.runner.describe();
            lines.add("#" + sequence + " " + history.describe(sequence, group.engine.signatures) + ": " + progress);
        }
        if (collectives.waiting() > 0) {
            lines.add(collectives.waiting() + " more collectives queued");
        }
        group.messages.recent().forEach(lines::add);
        group.messages.pending().stream().limit(SHOWN).forEach(message -> lines.add(message.title() + ": pending"));
        if (group.messages.pending().size() > SHOWN) {
            lines.add(group.messages.pending().size() - SHOWN + " more messages pending");
        }
        return lines.toString();
    }

    /** Names the oldest operation that has not ended. */
    static String unfinished(Group group) {
        Collective call = group.collectives.current();
        if (call != null) {
            return call.title() + " unfinished (" + group.collectives.runner.describe() + ")";
        }
        return group.messages.pending().iterator().next().title() + " unfinished";
    }
}
