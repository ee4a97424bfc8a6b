package io.p2pcomm.internal.engine.call;

import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/**
 * Times one queue's waits for peers from samples, which are taken only once the rank has run out of work. So a call that
 * never waits never reads the clock. It allocates nothing, and needs the rank's lock.
 */
public final class WaitClock {
    private final Tally tally;
    private final BitSet blamed;
    private final BitSet next;
    private @Nullable GroupCall call;
    private boolean confirmed;
    private long since;

    /** Waited for {@link #blamed}, and not in the tally yet. */
    private long unbooked;

    public WaitClock(Tally tally) {
        this.tally = tally;
        this.blamed = new BitSet();
        this.next = new BitSet();
    }

    /** An empty set for the caller to fill with the ranks of the job that are waited for, before {@link #sample}. */
    public BitSet awaited() {
        next.clear();
        return next;
    }

    /**
     * Notes whom a call is waiting for now, and returns whether that is anybody.
     *
     * @param certain whether they have not arrived, and are not just neighbours that may be waiting too. If so, they take
     *     over the blame for the wait so far.
     */
    @SuppressWarnings("ReferenceEquality") // Calls have no other identity.
    public boolean sample(GroupCall waiting, boolean certain, long now) {
        advanceTo(now);
        if (call != waiting || (!next.equals(blamed) && (confirmed || !certain))) {
            book();
        }
        blamed.clear();
        blamed.or(next);
        confirmed = certain;
        call = blamed.isEmpty() ? null : waiting;
        since = now;
        return call != null;
    }

    /** Ends the wait, if there is one. */
    public void stop() {
        if (call != null) {
            bookSoFar();
            call = null;
        }
    }

    public void bookSoFar() {
        advanceTo(System.nanoTime());
        book();
    }

    private void advanceTo(long now) {
        if (call != null && now - since > 0) {
            unbooked += now - since;
            since = now;
        }
    }

    private void book() {
        if (call != null && unbooked > 0) {
            tally.addWait(blamed, unbooked);
            call.addWait(blamed.nextSetBit(0), unbooked);
        }
        unbooked = 0;
    }
}
