package io.p2pcomm.internal.reduce;

/**
 * Keeps the partial sums of an average within their type's range. The sum over k ranks is held divided by the least power
 * of two that is not below k, so it is never larger than the largest of its values. Each step halves its two operands as
 * often as that takes, and then adds them:
 *
 * <pre>
 * (a + b) / 2  halved once,  plus  c  halved twice,  is  (a + b + c) / 4,  and that divided by 3/4 is the average
 * </pre>
 *
 * Halving is exact, short of subnormal numbers, so the result has the bits that a sum and one division would give.
 * A step's two counts of halvings travel in one {@code int}, which loops.c reads too: the left operand's in the lowest byte.
 */
public final class Halvings {
    /** For the steps of any other operator. */
    public static final int NONE = 0;

    private Halvings() {}

    /** For a step whose operands are the partial sums of so many ranks. */
    public static int of(int leftRanks, int rightRanks) {
        int both = exponent(leftRanks + rightRanks);
        return (both - exponent(leftRanks)) | (both - exponent(rightRanks)) << Byte.SIZE;
    }

    public static float leftFactor(int halvings) {
        return 1f / (1 << (halvings & 0xff));
    }

    public static float rightFactor(int halvings) {
        return leftFactor(halvings >> Byte.SIZE);
    }

    /** What the partial sum of all ranks has yet to be divided by: above 1/2, and at most 1. */
    public static float divisor(int ranks) {
        return (float) ranks / (1 << exponent(ranks));
    }

    /** Whether that is another number than 1, as it is unless the ranks are a power of two. */
    public static boolean needsDivision(int ranks) {
        return Integer.bitCount(ranks) > 1;
    }

    private static int exponent(int ranks) {
        return Integer.SIZE - Integer.numberOfLeadingZeros(ranks - 1);
    }
}
