package io.p2pcomm.internal.transport;

/** What a rank sleeps on. */
public interface Poller extends AutoCloseable {
    /** Handles what is ready, waiting up to the given time for something. Returns how much was done. */
    int poll(long waitNanos);

    /** Ends the current or next wait. Any thread may call. */
    void wakeup();

    @Override
    void close();
}
