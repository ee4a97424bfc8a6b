package io.p2pcomm.internal.reduce;

import io.p2pcomm.ReduceOp;
import java.util.Objects;

/** A caller's own operator. */
public record CustomOp(String name, ReduceOp.Combiner combiner) implements ReduceOp {
    public CustomOp {
        Objects.requireNonNull(combiner, "combiner");
        if (name.isBlank()) {
            throw new IllegalArgumentException("an operator needs a name that ranks can compare");
        }
    }

    @Override
    public String toString() {
        return name;
    }
}
