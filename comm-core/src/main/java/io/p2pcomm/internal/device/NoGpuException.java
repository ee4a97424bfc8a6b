package io.p2pcomm.internal.device;

import io.p2pcomm.CommException;

/** The machine has no GPU. That is an ordinary state of affairs, unlike a GPU that is there and does not start. */
public final class NoGpuException extends CommException {
    private static final long serialVersionUID = 1;

    public NoGpuException(String reason) {
        super(reason);
    }
}
