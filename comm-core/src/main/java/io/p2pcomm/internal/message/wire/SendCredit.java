package io.p2pcomm.internal.message.wire;

/**
 * How much more this rank may send eagerly to one peer. The peer has to keep an eager message until a receive takes it,
 * so the credit bounds the memory that a fast sender can make it use. The peer's side is a {@code ReceiveCredit}.
 */
public final class SendCredit {
    private final int window;
    private long available;

    public SendCredit(int window) {
        this.window = window;
        this.available = window;
    }

    /** The longest eager message. It is a fraction of the window, so that several can be on their way. */
    public int longestMessage() {
        return window / 4;
    }

    public boolean covers(long payloadBytes) {
        return available >= payloadBytes + Wire.EAGER_OVERHEAD;
    }

    /** Pays for a message that the credit {@link #covers}. */
    public void spend(long payloadBytes) {
        available -= payloadBytes + Wire.EAGER_OVERHEAD;
    }

    /** Undoes {@link #spend} for a message that was cancelled before it was written. */
    public void refund(long payloadBytes) {
        available += payloadBytes + Wire.EAGER_OVERHEAD;
    }

    /** Takes the credit that the peer has given back. */
    public void onReturned(long bytes) {
        if (bytes < 0 || bytes > window - available) {
            throw new ProtocolException("returned " + bytes + " bytes of credit that it never had");
        }
        available += bytes;
    }
}
