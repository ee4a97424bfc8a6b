package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.cuda.driver.Event;
import io.p2pcomm.internal.memory.Pending;
import java.util.List;

/** The work ahead of a recorded event. The event is given up once, when the work is seen to have ended or failed. */
final class EventCompletion implements Pending {
    private final Event event;
    private final Runnable giveUpEvent;
    private boolean ended;

    EventCompletion(Event event, Runnable giveUpEvent) {
        this.event = event;
        this.giveUpEvent = giveUpEvent;
    }

    @Override
    public synchronized boolean isDone() {
        try {
            if (!ended && event.isReached()) {
                end();
            }
        } catch (CommException fault) {
            if (!ended) {
                end();
            }
            throw fault;
        }
        return ended;
    }

    @Override
    public synchronized void await() {
        if (!ended) {
            Cleanup.runAll(List.of(event::await, this::end));
        }
    }

    /** Waits, but leaves the outcome, which may be a fault, for whoever holds this to find. */
    synchronized void waitWithoutEnding() {
        if (!ended) {
            event.await();
        }
    }

    @Override
    public synchronized void abandon() {
        try {
            if (!ended) {
                end();
            }
        } catch (CommException _) {
            // The device has failed, which is already being reported by whoever gave up on this work.
        }
    }

    private void end() {
        ended = true;
        giveUpEvent.run();
    }
}
