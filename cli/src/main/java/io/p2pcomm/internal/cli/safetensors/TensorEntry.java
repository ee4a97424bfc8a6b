package io.p2pcomm.internal.cli.safetensors;

import java.util.List;

/**
 * What a header says of one tensor. Its data is in C order and little-endian.
 *
 * @param begin where its data begins, counted from the end of the header
 */
public record TensorEntry(String name, String type, List<Long> shape, long begin, long end) {
    /** Returns the size of an element. Types narrower than a byte are packed. */
    public static int bits(String type) {
        return switch (type) {
            case "F4" -> 4;
            case "F6_E2M3", "F6_E3M2" -> 6;
            case "BOOL", "U8", "I8", "F8_E5M2", "F8_E4M3", "F8_E8M0", "F8_E4M3FNUZ", "F8_E5M2FNUZ" -> 8;
            case "I16", "U16", "F16", "BF16" -> 16;
            case "I32", "U32", "F32" -> 32;
            case "I64", "U64", "F64", "C64" -> 64;
            default -> throw new IllegalArgumentException("the type '" + type + "' is not one of safetensors'");
        };
    }

    /** Refuses a tensor whose offsets do not fit its type and shape. */
    public TensorEntry {
        long bits;
        try {
            bits = Math.multiplyExact(shape.stream().reduce(1L, Math::multiplyExact), bits(type));
        } catch (ArithmeticException e) {
            throw new IllegalArgumentException("the shape of '" + name + "' is too large for any file", e);
        }
        if (bits % Byte.SIZE != 0) {
            throw new IllegalArgumentException("'" + name + "' ends in the middle of a byte");
        } else if (end - begin != bits / Byte.SIZE) {
            throw new IllegalArgumentException("'" + name + "' of type " + type + " and shape " + shape + " takes "
                    + bits / Byte.SIZE + " bytes, and its offsets give it " + (end - begin));
        }
    }
}
