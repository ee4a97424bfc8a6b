package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;

/** The commonest reductions of eight bytes, such as a loss or a count, for which a call of C takes longer than the work. */
final class OneWord {
    private OneWord() {}

    /** Returns false, having written nothing, if this is not one of them. */
    static boolean reduce(
            BuiltInOp op, DataType type, Memory left, long leftAt, Memory right, long rightAt, Memory into, long at) {
        if (left.isConcatenation() || right.isConcatenation() || into.isConcatenation()) {
            return false;
        }
        long a = left.getWord(leftAt);
        long b = right.getWord(rightAt);
        boolean adds = op == BuiltInOp.SUM;
        if (!adds && op != BuiltInOp.MIN && op != BuiltInOp.MAX) {
            return false;
        }
        long result;
        // Which of two NaNs a sum keeps depends on how it was compiled, and all ranks need the same bits.
        boolean anyNaN = false;
        if (type == DataType.INT64) {
            result = adds ? a + b : op == BuiltInOp.MIN ? Math.min(a, b) : Math.max(a, b);
        } else if (type == DataType.FLOAT64) {
            double x = Double.longBitsToDouble(a);
            double y = Double.longBitsToDouble(b);
            double value = adds ? x + y : op == BuiltInOp.MIN ? Math.min(x, y) : Math.max(x, y);
            anyNaN = Double.isNaN(value);
            result = Double.doubleToRawLongBits(value);
        } else if (type == DataType.FLOAT32 && adds) {
            float low = Float.intBitsToFloat((int) a) + Float.intBitsToFloat((int) b);
            float high = Float.intBitsToFloat((int) (a >>> 32)) + Float.intBitsToFloat((int) (b >>> 32));
            anyNaN = Float.isNaN(low) || Float.isNaN(high);
            result = (long) Float.floatToRawIntBits(high) << 32 | Integer.toUnsignedLong(Float.floatToRawIntBits(low));
        } else {
            return false;
        }
        if (!anyNaN) {
            into.putWord(at, result);
        }
        return !anyNaN;
    }
}
