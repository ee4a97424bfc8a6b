package io.p2pcomm.internal.message;

/** Counts transfers that have begun and not ended, so that the progress loop can skip a link that has none. */
final class ActiveTransfers {
    private int count;

    boolean any() {
        return count > 0;
    }

    void begin(Transfer transfer) {
        transfer.active = true;
        count++;
    }

    void end(Transfer transfer) {
        transfer.active = false;
        count--;
    }

    /** Ends a transfer that has succeeded, and tells its owner. */
    void finish(Transfer transfer) {
        end(transfer);
        transfer.owner.finished(transfer);
    }
}
