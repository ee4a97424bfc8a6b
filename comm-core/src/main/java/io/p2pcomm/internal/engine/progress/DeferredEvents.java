package io.p2pcomm.internal.engine.progress;

import java.util.ArrayDeque;

/**
 * Holds back news that ends things, until no link is in the middle of its work and all data that came before it has been
 * used. Ends of connections come last: a peer's goodbye, or its word on who is really at fault, may still be in its ring.
 * Needs the rank's lock.
 */
public final class DeferredEvents {
    private final ErrorBoundary boundary;
    private final Conditions conditions;
    private final ArrayDeque<Runnable> urgent = new ArrayDeque<>();
    private final ArrayDeque<Runnable> ordinary = new ArrayDeque<>();
    private final ArrayDeque<Runnable> last = new ArrayDeque<>();
    private boolean anyUrgent;
    private boolean any;

    public DeferredEvents(ErrorBoundary boundary, Conditions conditions) {
        this.boundary = boundary;
        this.conditions = conditions;
    }

    public boolean any() {
        return any;
    }

    /** Whether received data may be wrong. No call may succeed until that has been dealt with. */
    public boolean isUrgent() {
        return anyUrgent || boundary.isTripped();
    }

    public void add(Runnable event) {
        ordinary.add(event);
        any = true;
    }

    /** Adds an event that casts doubt on data, and so comes before that is used. */
    public void addUrgent(Runnable event) {
        urgent.add(event);
        anyUrgent = true;
        any = true;
    }

    /** Adds the end of a connection. */
    public void addLast(Runnable event) {
        last.add(event);
        any = true;
    }

    public void deliverUrgent() {
        for (Runnable event; (event = urgent.poll()) != null; ) {
            event.run();
        }
        anyUrgent = false;
    }

    /**
     * Call when the links have been read as far as they go. An error of this rank's own is dealt with first, so that it is
     * not blamed on the peer whose link it broke.
     */
    public void deliverAll() {
        while (!urgent.isEmpty() || !ordinary.isEmpty() || !last.isEmpty()) {
            if (boundary.isTripped()) {
                return;
            }
            deliverUrgent();
            Runnable next = ordinary.isEmpty() ? last.poll() : ordinary.poll();
            if (next != null) {
                next.run();
                // A shrink has to see a decision before it sees its sender leave.
                conditions.test();
            }
        }
        any = false;
    }
}
