package io.p2pcomm.internal.engine.group;

import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Verb;
import java.util.BitSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Numbers a group's point-to-point calls, and remembers the last few that ended, but not their buffers. */
final class MessageHistory {
    private static final int KEPT = 8;

    private final Line[] entries = new Line[KEPT];
    private long issued;
    private long ended;

    MessageHistory() {
        for (int i = 0; i < KEPT; i++) {
            entries[i] = new Line();
        }
    }

    long nextSequence() {
        return issued++;
    }

    void add(Verb verb, long sequence, BitSet peers, long tag, boolean succeeded) {
        next(verb, sequence, tag, succeeded).peers = peers;
    }

    /** Notes a call with one peer that has both begun and succeeded. */
    void addWhole(Verb verb, int peer, long tag) {
        Line entry = next(verb, nextSequence(), tag, true);
        entry.peers = null;
        entry.peer = peer;
    }

    private Line next(Verb verb, long sequence, long tag, boolean succeeded) {
        Line entry = entries[(int) ended++ & (KEPT - 1)];
        // Storing a reference costs a garbage collector's barrier.
        if (entry.verb != verb) {
            entry.verb = verb;
        }
        entry.sequence = sequence;
        entry.tag = tag;
        entry.succeeded = succeeded;
        return entry;
    }

    /** Writes a line for each, oldest first. */
    void describe(Consumer<String> lines) {
        for (long i = Math.max(0, ended - KEPT); i < ended; i++) {
            lines.accept(entries[(int) i & (KEPT - 1)].toString());
        }
    }

    private static final class Line {
        Verb verb = Verb.SEND;
        long sequence;

        /** Null if {@link #peer} is the only one. */
        @Nullable
        BitSet peers;

        int peer;
        long tag;
        boolean succeeded;

        @Override
        public String toString() {
            return verb.label() + " #" + sequence + " with " + (peers == null ? "rank " + peer : Members.list(peers))
                    + " and tag " + tag + ": " + (succeeded ? "done" : "failed");
        }
    }
}
