package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.ReduceOp;

/** The operators that bench times, under nccl-tests' names, with inputs whose result is exact in every type and order. */
public enum Reduction {
    SUM(ReduceOp.SUM),
    PROD(ReduceOp.PRODUCT),
    MIN(ReduceOp.MIN),
    MAX(ReduceOp.MAX),
    AVG(ReduceOp.AVG);

    @SuppressWarnings("ImmutableEnumChecker") // The built-in operators are constants.
    private final ReduceOp op;

    Reduction(ReduceOp op) {
        this.op = op;
    }

    ReduceOp op() {
        return op;
    }

    /**
     * Returns one rank's input at an index, from a number between 1 and 100. In a large job only some ranks add to each
     * element, so that sums stay below 128.
     */
    double input(int noise, int rank, int ranks, long index) {
        long turn = rank + index % Elements.PERIOD;
        return switch (this) {
            case SUM, AVG -> turn % Math.ceilDiv(ranks, 16) == 0 ? 1 + noise % 7 : 0;
            case PROD -> turn % Math.ceilDiv(ranks, 6) == 0 ? 1 + noise % 2 : 1;
            case MIN, MAX -> noise;
        };
    }

    /** Returns a value that changes no input that it is combined with. */
    double neutral() {
        return switch (this) {
            case SUM, AVG, MAX -> 0;
            case PROD -> 1;
            case MIN -> 101;
        };
    }

    double combine(double left, double right) {
        return switch (this) {
            case SUM, AVG -> left + right;
            case PROD -> left * right;
            case MIN -> Math.min(left, right);
            case MAX -> Math.max(left, right);
        };
    }
}
