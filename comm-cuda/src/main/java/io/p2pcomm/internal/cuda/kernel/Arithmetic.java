package io.p2pcomm.internal.cuda.kernel;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.reduce.BuiltInOp;

/**
 * The PTX for one element, giving the bits that the host gives: {@code %r} from {@code %a} and {@code %b}, all as they
 * are stored, with {@code %x}, {@code %y} and {@code %z} for floats in between.
 *
 * <p>An explicit {@code .rn} forbids fusing, and without {@code .ftz} subnormals are kept.
 */
final class Arithmetic {
    private static final String ADD = "add.rn.f# %z, %x, %y;\n";

    private Arithmetic() {}

    static int registerBits(DataType type) {
        return type.byteSize() == 8 ? 64 : 32;
    }

    /** How a stored element is extended to fill a register. */
    static String signedness(DataType type) {
        return switch (type) {
            case INT8, INT16, INT32, INT64 -> "s";
            case UINT8, UINT32, UINT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64 -> "u";
        };
    }

    static String combine(BuiltInOp op, DataType type) {
        if (!op.accepts(type)) {
            throw new IllegalArgumentException(op + " is not defined for " + type);
        }
        return sized(type, type.isFloatingPoint() ? floats(op, type) : integers(op, signedness(type)));
    }

    /** As {@link #combine} for AVG, which multiplies its operands by the floats in two registers first. */
    static String average(DataType type, String leftFactor, String rightFactor) {
        String sum = "mul.rn.f# %x, %x, " + leftFactor + ";\nmul.rn.f# %y, %y, " + rightFactor + ";\n" + ADD;
        return sized(type, floats(sum, quietBit(type), type));
    }

    /** Puts a parameter that {@link #floatBits} has made into a register. */
    static String loadFloat(DataType type, String register, String parameter) {
        String move = registerBits(type) == 64 ? "mov.b64 " : "cvt.u32.u64 ";
        return "ld.param.u64 %double, [" + parameter + "];\n" + move + register + ", %double;\n";
    }

    /** A number as the type's registers hold it. */
    static long floatBits(DataType type, float value) {
        return registerBits(type) == 64 ? Double.doubleToRawLongBits(value) : Float.floatToRawIntBits(value);
    }

    static String divide(DataType type, String divisor) {
        return sized(
                type,
                widen(type, "%x", "%a") + "div.rn.f# %z, %x, " + divisor + ";\n" + narrow(type)
                        + keepNan("%x", "%a", quietBit(type)));
    }

    private static String sized(DataType type, String ptx) {
        return ptx.replace("#", Integer.toString(registerBits(type)));
    }

    private static String integers(BuiltInOp op, String signedness) {
        String instruction = switch (op) {
            case SUM, AVG -> "add." + signedness;
            case PRODUCT -> "mul.lo." + signedness;
            case MIN -> "min." + signedness;
            case MAX -> "max." + signedness;
            case BIT_AND -> "and.b";
            case BIT_OR -> "or.b";
            case BIT_XOR -> "xor.b";
        };
        return instruction + "# %r, %a, %b;\n";
    }

    private static String floats(BuiltInOp op, DataType type) {
        String operation = switch (op) {
            case SUM -> ADD;
            case PRODUCT -> "mul.rn.f# %z, %x, %y;\n";
            case MIN -> select("lt", "or");
            case MAX -> select("gt", "and");
            case AVG, BIT_AND, BIT_OR, BIT_XOR -> throw new AssertionError(op);
        };
        // Math.min and Math.max hand on a signalling NaN as it is; arithmetic, and widening a FLOAT16, quieten it.
        boolean selects = op == BuiltInOp.MIN || op == BuiltInOp.MAX;
        long quiet = selects && type != DataType.FLOAT16 ? 0 : quietBit(type);
        return floats(operation, quiet, type);
    }

    private static String floats(String operation, long quiet, DataType type) {
        return widen(type, "%x", "%a")
                + widen(type, "%y", "%b")
                + operation
                + narrow(type)
                + keepNan("%y", "%b", quiet)
                + keepNan("%x", "%a", quiet);
    }

    /** Equal operands can differ only as zeros do, so merging their bits puts -0 below +0. */
    private static String select(String wins, String merge) {
        return """
                setp.WINS.f# %p, %x, %y;
                selp.b# %z, %x, %y, %p;
                setp.eq.f# %p, %x, %y;
                @%p MERGE.b# %z, %x, %y;
                """.replace("WINS", wins).replace("MERGE", merge);
    }

    static String widen(DataType type, String to, String from) {
        return switch (type) {
            case FLOAT16 -> "cvt.u16.u32 %h, " + from + ";\ncvt.f32.f16 " + to + ", %h;\n";
            case BFLOAT16 -> "shl.b32 " + to + ", " + from + ", 16;\n";
            default -> "mov.b# " + to + ", " + from + ";\n";
        };
    }

    /** Rounds a float that is not NaN into {@code %r}. */
    static String round(DataType type, String from) {
        String ptx = switch (type) {
            case FLOAT16 -> "cvt.rn.f16.f32 %h, FROM;\ncvt.u32.u16 %r, %h;\n";
            // To nearest even: add just under a half, and one more if the part that is kept is odd.
            case BFLOAT16 -> """
                    bfe.u32 %r, FROM, 16, 1;
                    add.u32 %r, %r, 0x7FFF;
                    add.u32 %r, %r, FROM;
                    shr.u32 %r, %r, 16;
                    """;
            default -> "mov.b# %r, FROM;\n";
        };
        return ptx.replace("FROM", from);
    }

    /** Rounds {@code %z} into {@code %r}. PTX leaves the bits of a NaN open, so a new one is made as x86-64 makes it. */
    private static String narrow(DataType type) {
        String rounding = round(type, "%z");
        long signExponentAndQuietBit = -quietBit(type) & (-1L >>> (Long.SIZE - 8 * type.byteSize()));
        return rounding + "setp.nan.f# %p, %z, %z;\n@%p mov.b# %r, " + literal(signExponentAndQuietBit) + ";\n";
    }

    /** An operand that is NaN becomes the result, payload and all, as on the host. */
    private static String keepNan(String widened, String stored, long quietBit) {
        return "setp.nan.f# %p, " + widened + ", " + widened + ";\n@%p or.b# %r, " + stored + ", " + literal(quietBit)
                + ";\n";
    }

    /** The highest bit of the fraction. */
    static long quietBit(DataType type) {
        return switch (type) {
            case FLOAT16 -> 1L << 9;
            case BFLOAT16 -> 1L << 6;
            case FLOAT32 -> 1L << 22;
            default -> 1L << 51;
        };
    }

    static String literal(long bits) {
        return "0x" + Long.toHexString(bits);
    }
}
