package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Signatures;

/** The last collectives that a group began, for diagnostics and for comparing with what a slower peer calls. */
public final class CallHistory {
    private static final int LENGTH = 64;

    private final long[] signatures = new long[LENGTH];
    private final long[] counts = new long[LENGTH];
    private long begun;
    private long completed;

    public void add(long sequence, long signature, long count) {
        signatures[index(sequence)] = signature;
        counts[index(sequence)] = count;
        begun = sequence + 1;
    }

    /** Adds the next collective, which has both begun and succeeded. */
    public void addCompleted(long signature, long count) {
        add(begun, signature, count);
        completed++;
    }

    /** How many collectives have begun. */
    public long begun() {
        return begun;
    }

    /** How many have succeeded, which is the sequence number of the next to. */
    public long completed() {
        return completed;
    }

    public void onCompleted() {
        completed++;
    }

    private boolean remembers(long sequence) {
        return sequence >= Math.max(0, begun - LENGTH) && sequence < begun;
    }

    boolean differs(long sequence, long signature, long count) {
        return remembers(sequence) && (signatures[index(sequence)] != signature || counts[index(sequence)] != count);
    }

    /** A notice of how many collectives have ended, and what the last of them was. */
    public Notice summary(Notice.Topic topic, long context) {
        int last = index(completed - 1);
        return new Notice(topic, context, completed, signatures[last], counts[last], new byte[0]);
    }

    public String describe(long sequence, Signatures names) {
        return remembers(sequence)
                ? names.describe(signatures[index(sequence)], counts[index(sequence)])
                : "something else, too long ago to remember";
    }

    private static int index(long sequence) {
        return (int) sequence & (LENGTH - 1);
    }
}
