package io.p2pcomm.internal.reduce;

import io.p2pcomm.ReduceOp;
import java.util.Objects;

/** A caller's own operator. */
public record CustomOp(String name, int width, ReduceOp.Combiner combiner) implements ReduceOp {
    /** A group has to fit in one segment of a reduction. */
    private static final int MAX_WIDTH = 1 << 16;

    public CustomOp {
        Objects.requireNonNull(combiner, "combiner");
        if (name.isBlank()) {
            throw new IllegalArgumentException("an operator needs a name that ranks can compare");
        }
        if (width < 1 || width > MAX_WIDTH) {
            throw new IllegalArgumentException("an operator's width is from 1 to " + MAX_WIDTH + ", not " + width);
        }
    }

    /** What ranks compare. */
    public String label() {
        return width == 1 ? name : name + " (width " + width + ")";
    }

    @Override
    public String toString() {
        return name;
    }
}
