package io.p2pcomm.internal.cuda.kernel;

import io.p2pcomm.DataType;

/**
 * The PTX that converts one float, {@code %a}, to another type, {@code %r}, both as they are stored. It rounds once, to
 * nearest even. A NaN stays one: it keeps its sign and the leading bits of its payload, and becomes quiet.
 */
final class Conversion {
    /**
     * Rounding a FLOAT64 to nearest twice could meet a tie that the first rounding made. So the first goes toward zero and
     * sets the lowest bit if it dropped anything, which the second then takes into account.
     */
    private static final String TO_SINGLE_ROUNDING_TO_ODD = """
            cvt.rz.f32.f64 %single, %a;
            cvt.f64.f32 %double, %single;
            setp.ne.f64 %p, %double, %a;
            @%p or.b32 %single, %single, 1;
            """;

    private Conversion() {}

    static String between(DataType from, DataType to) {
        if (from == to || !from.isFloatingPoint() || !to.isFloatingPoint()) {
            throw new IllegalArgumentException("there is no conversion from " + from + " to " + to);
        }
        return toSingle(from, to) + fromSingle(to) + "setp.nan.f32 %p, %single, %single;\n" + keepNan(from, to);
    }

    private static String toSingle(DataType from, DataType to) {
        if (from != DataType.FLOAT64) {
            return Arithmetic.widen(from, "%single", "%a").replace("#", "32");
        }
        return to == DataType.FLOAT32 ? "cvt.rn.f32.f64 %single, %a;\n" : TO_SINGLE_ROUNDING_TO_ODD;
    }

    private static String fromSingle(DataType to) {
        return to == DataType.FLOAT64
                ? "cvt.f64.f32 %r, %single;\n"
                : Arithmetic.round(to, "%single").replace("#", "32");
    }

    /** Moves the sign and the fraction to their new places, in 64-bit registers whatever the types. */
    private static String keepNan(DataType from, DataType to) {
        long fromQuiet = Arithmetic.quietBit(from);
        long toQuiet = Arithmetic.quietBit(to);
        long toSign = 1L << (8 * to.byteSize() - 1);
        int growth = Long.numberOfTrailingZeros(toQuiet) - Long.numberOfTrailingZeros(fromQuiet);
        return "cvt.u64.u" + Arithmetic.registerBits(from) + " %double, %a;\n"
                + "shr.u64 %other, %double, " + (8 * from.byteSize() - 1) + ";\n"
                + "shl.b64 %other, %other, " + (8 * to.byteSize() - 1) + ";\n"
                + "and.b64 %double, %double, " + Arithmetic.literal(fromQuiet - 1) + ";\n"
                + (growth > 0 ? "shl.b64" : "shr.u64") + " %double, %double, " + Math.abs(growth) + ";\n"
                + "or.b64 %double, %double, %other;\n"
                + "or.b64 %double, %double, " + Arithmetic.literal(toSign - toQuiet) + ";\n"
                + "@%p cvt.u" + Arithmetic.registerBits(to) + ".u64 %r, %double;\n";
    }
}
