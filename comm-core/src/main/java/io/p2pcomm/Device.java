package io.p2pcomm;

import org.jspecify.annotations.Nullable;

/** Where memory lives: on the host, or on one GPU. */
public final class Device {
    /** Host memory. */
    public static final Device CPU = new Device(-1);

    private final int ordinal;

    private Device(int ordinal) {
        this.ordinal = ordinal;
    }

    /** Returns the GPU that CUDA numbers {@code ordinal} in this process. */
    public static Device cuda(int ordinal) {
        if (ordinal < 0) {
            throw new IllegalArgumentException("a CUDA ordinal cannot be negative: " + ordinal);
        }
        return new Device(ordinal);
    }

    /** Returns whether this is a GPU. */
    public boolean isCuda() {
        return ordinal >= 0;
    }

    /** Returns the CUDA ordinal, or -1 for {@link #CPU}. */
    public int ordinal() {
        return ordinal;
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Device device && device.ordinal == ordinal;
    }

    @Override
    public int hashCode() {
        return ordinal;
    }

    @Override
    public String toString() {
        return isCuda() ? "cuda:" + ordinal : "cpu";
    }
}
