package io.p2pcomm.internal.reduce;

import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.text.Text;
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

    /** Carries whatever an operator threw, which leaves the engine's own state whole and so concerns only its group. */
    public static final class Threw extends RuntimeException {
        private static final long serialVersionUID = 1;

        Threw(Throwable thrown) {
            super(null, thrown, false, false);
        }

        @Override
        public synchronized Throwable getCause() {
            return Objects.requireNonNull(super.getCause());
        }
    }

    /** What ranks compare. */
    public String label() {
        return width == 1 ? name : name + " (width " + width + ")";
    }

    @Override
    public String toString() {
        return Text.printable(name);
    }
}
