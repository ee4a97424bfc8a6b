package io.p2pcomm;

import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.CustomOp;
import java.lang.foreign.MemorySegment;

/**
 * How a reduction combines two elements. Integers wrap as Java's do. Built-in operators may combine ranks in any order,
 * though always in the same one for the same settings; the caller's own combine in rank order.
 */
public sealed interface ReduceOp permits BuiltInOp, CustomOp {
    /** Addition. */
    ReduceOp SUM = BuiltInOp.SUM;
    /** Multiplication. */
    ReduceOp PRODUCT = BuiltInOp.PRODUCT;
    /** The lesser; for floats, as {@link Math#min(double, double)}. */
    ReduceOp MIN = BuiltInOp.MIN;
    /** The greater; for floats, as {@link Math#max(double, double)}. */
    ReduceOp MAX = BuiltInOp.MAX;
    /** The mean over the ranks, which does not overflow where their sum would. For floats only, and not for prefix sums. */
    ReduceOp AVG = BuiltInOp.AVG;
    /** Bitwise and, for integers only. */
    ReduceOp BIT_AND = BuiltInOp.BIT_AND;
    /** Bitwise or, for integers only. */
    ReduceOp BIT_OR = BuiltInOp.BIT_OR;
    /** Bitwise exclusive or, for integers only. */
    ReduceOp BIT_XOR = BuiltInOp.BIT_XOR;

    /** Returns the caller's own operator, which need only be associative. Ranks must give it the same name. */
    static ReduceOp of(String name, Combiner combiner) {
        return of(name, 1, combiner);
    }

    /**
     * Returns an operator on groups of {@code width} elements, such as pairs of a value and its index. The combiner only
     * ever sees whole groups. Counts have to be multiples of the width, which is at most 65,536, and which ranks compare.
     */
    static ReduceOp of(String name, int width, Combiner combiner) {
        return new CustomOp(name, width, combiner);
    }

    /** Returns the name that ranks compare, and that errors show. */
    String name();

    /** The work of a caller's own operator. */
    @FunctionalInterface
    interface Combiner {
        /**
         * Sets each element of {@code result} from the elements at the same index of {@code left}, which stands for
         * lower ranks, and {@code right}. The three are equally long runs of host memory, valid for this call only, and
         * {@code result} may be the same memory as either operand. It runs on any thread, on any part of a buffer, and
         * must not call the communicator.
         */
        void combine(DataType type, MemorySegment left, MemorySegment right, MemorySegment result);
    }
}
