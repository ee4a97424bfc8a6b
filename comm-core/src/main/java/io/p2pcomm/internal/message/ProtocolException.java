package io.p2pcomm.internal.message;

/** A peer sent what no correct rank sends. The message goes on from "it". */
public final class ProtocolException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public ProtocolException(String message) {
        super(message);
    }
}
