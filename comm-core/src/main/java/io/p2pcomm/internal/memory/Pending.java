package io.p2pcomm.internal.memory;

import io.p2pcomm.CommException;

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

    /** Waits until the device has let go of the memory, which a fault also means. For work whose result is not wanted. */
    default void settle() {
        try {
            await();
        } catch (CommException _) {
            // Whoever needs the device next is told.
        }
    }

    /** Stops watching work that touches none of the library's memory, without waiting for it. */
    default void abandon() {}
}
