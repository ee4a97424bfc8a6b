package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import java.util.function.DoubleBinaryOperator;
import java.util.stream.LongStream;

/** The operators on one element at a time, written for plainness. An element is its bits, in the low end of a long. */
final class Reference {
    /** The step of AVG that this computes: the left operand is halved once, and the right one twice. */
    static final int HALVINGS = Halvings.of(2, 1);

    private Reference() {}

    static long combine(BuiltInOp op, DataType type, long left, long right) {
        if (type.isFloatingPoint()) {
            return floating(
                    type,
                    left,
                    right,
                    switch (op) {
                        case SUM -> (a, b) -> a + b;
                        case AVG -> (a, b) -> halved(type, a, 2) + halved(type, b, 4);
                        case PRODUCT -> (a, b) -> a * b;
                        case MIN -> Math::min;
                        case MAX -> Math::max;
                        default -> throw new IllegalArgumentException(op.name());
                    });
        }
        int unused = Long.SIZE - type.byteSize() * Byte.SIZE;
        int order = type.name().startsWith("U")
                ? Long.compareUnsigned(left, right)
                : Long.compare(left << unused, right << unused);
        return mask(type)
                & switch (op) {
                    case SUM, AVG -> left + right;
                    case PRODUCT -> left * right;
                    case MIN -> order < 0 ? left : right;
                    case MAX -> order > 0 ? left : right;
                    case BIT_AND -> left & right;
                    case BIT_OR -> left | right;
                    case BIT_XOR -> left ^ right;
                };
    }

    /** All but FLOAT64 are halved as floats, which rounds the subnormal ones. */
    private static double halved(DataType type, double value, int by) {
        return type == DataType.FLOAT64 ? value / by : (float) (value / by);
    }

    static long divide(DataType type, long value, float divisor) {
        return encode(type, decode(type, value) / divisor);
    }

    /** A double has over twice a float's digits, so rounding its result to a float gives what float arithmetic does. */
    private static long floating(DataType type, long left, long right, DoubleBinaryOperator op) {
        return encode(type, op.applyAsDouble(decode(type, left), decode(type, right)));
    }

    static boolean same(DataType type, long a, long b) {
        return a == b || (type.isFloatingPoint() && Double.isNaN(decode(type, a)) && Double.isNaN(decode(type, b)));
    }

    static long mask(DataType type) {
        return -1L >>> (Long.SIZE - type.byteSize() * Byte.SIZE);
    }

    static double decode(DataType type, long bits) {
        return switch (type) {
            case FLOAT16 -> Float.float16ToFloat((short) bits);
            case BFLOAT16 -> Float.intBitsToFloat((int) bits << 16);
            case FLOAT32 -> Float.intBitsToFloat((int) bits);
            default -> Double.longBitsToDouble(bits);
        };
    }

    static long encode(DataType type, double value) {
        return mask(type)
                & switch (type) {
                    case FLOAT16 -> Float.floatToFloat16((float) value);
                    case BFLOAT16 -> toBFloat16((float) value);
                    case FLOAT32 -> Float.floatToIntBits((float) value);
                    default -> Double.doubleToLongBits(value);
                };
    }

    private static int toBFloat16(float value) {
        int bits = Float.floatToIntBits(value);
        int kept = bits >>> 16;
        int dropped = bits & 0xffff;
        return dropped > 0x8000 || (dropped == 0x8000 && kept % 2 == 1) ? kept + 1 : kept;
    }

    /** The ends of a type's range and their neighbours; for floats, of each class of number, with both signs. */
    static long[] extremes(DataType type) {
        long sign = Long.highestOneBit(mask(type));
        LongStream magnitudes = LongStream.of(0, 1, 2, 3, sign / 2, sign - 2, sign - 1);
        if (type.isFloatingPoint()) {
            long infinity = encode(type, Double.POSITIVE_INFINITY);
            long leastNormal = Long.lowestOneBit(infinity);
            long one = encode(type, 1);
            magnitudes = LongStream.concat(
                    magnitudes,
                    LongStream.of(
                            leastNormal - 1,
                            leastNormal,
                            one - 1,
                            one,
                            one + 1,
                            encode(type, 0.5),
                            infinity - 1,
                            infinity,
                            infinity + 1,
                            encode(type, Double.NaN)));
        }
        return magnitudes.flatMap(bits -> LongStream.of(bits, bits | sign)).toArray();
    }
}
