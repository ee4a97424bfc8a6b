package io.p2pcomm.internal.message.wire;

/** A peer sent what no correct rank sends. The message completes a sentence that starts with "it". */
public final class ProtocolException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public ProtocolException(String message) {
        super(message);
    }
}
