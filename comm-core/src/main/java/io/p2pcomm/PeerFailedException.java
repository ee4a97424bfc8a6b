package io.p2pcomm;

/** A rank died, fell silent, aborted, or left while it was still needed. The others may shrink and carry on. */
public final class PeerFailedException extends CommException {
    private static final long serialVersionUID = 1;

    /** The rank at fault. */
    private final int rank;

    /** Creates the exception for the rank at fault. */
    public PeerFailedException(int rank, String message) {
        super(message);
        this.rank = rank;
    }

    /**
     * Returns the rank at fault, as the communicator that threw numbers it. A rank that wakes after the others gave up
     * on it finds its own number here.
     */
    public int rank() {
        return rank;
    }
}
