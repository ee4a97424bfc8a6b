package io.p2pcomm.internal.transport.local;

import io.p2pcomm.internal.transport.Poller;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** What a rank with no sockets sleeps on. */
public final class Doorbell implements Poller {
    private final Semaphore rings = new Semaphore(0);

    @Override
    public int poll(long waitNanos) {
        try {
            if (waitNanos > 0 && rings.tryAcquire(waitNanos, TimeUnit.NANOSECONDS)) {
                rings.drainPermits();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        return 0;
    }

    @Override
    public void wakeup() {
        if (rings.availablePermits() == 0) {
            rings.release();
        }
    }

    @Override
    public void close() {}
}
