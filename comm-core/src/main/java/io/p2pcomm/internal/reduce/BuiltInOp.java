package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;

/** The operators that the library implements. {@link Halvings} says how {@link #AVG} combines. */
public enum BuiltInOp implements ReduceOp {
    SUM,
    PRODUCT,
    MIN,
    MAX,
    AVG,
    BIT_AND,
    BIT_OR,
    BIT_XOR;

    public boolean accepts(DataType type) {
        return switch (this) {
            case SUM, PRODUCT, MIN, MAX -> true;
            case AVG -> type.isFloatingPoint();
            case BIT_AND, BIT_OR, BIT_XOR -> !type.isFloatingPoint();
        };
    }
}
