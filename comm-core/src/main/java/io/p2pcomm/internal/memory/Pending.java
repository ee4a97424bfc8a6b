package io.p2pcomm.internal.memory;

/**
 * Work that a device has been given. Whoever holds one polls it to the end or awaits it, which also frees what stands
 * behind it; after that both methods return at once. A device fault is thrown as a {@code CommException}.
 */
public interface Pending {
    Pending DONE = new Pending() {
        @Override
        public boolean isDone() {
            return true;
        }

        @Override
        public void await() {}
    };

    boolean isDone();

    void await();

    /** Stops watching work that touches none of the library's memory, without waiting for it. */
    default void abandon() {}
}
