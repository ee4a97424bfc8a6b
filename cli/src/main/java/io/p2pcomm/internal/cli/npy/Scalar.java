package io.p2pcomm.internal.cli.npy;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A number, a time, a string or raw bytes.
 *
 * @param swapped whether the byte order matters and is not this machine's
 * @param kind NumPy's letter
 * @param unit of a time, with its brackets
 */
record Scalar(boolean swapped, char kind, int bytes, String unit) implements Dtype {
    private static final Pattern FORM = Pattern.compile("([<>|=]?)([biufcmMSUV])(\\d{1,10})(\\[\\w{1,20}])?");
    private static final boolean LITTLE_ENDIAN = ByteOrder.nativeOrder().equals(ByteOrder.LITTLE_ENDIAN);

    static Scalar parse(String descr) {
        if (descr.matches("[<>|=]?O\\d*")) {
            throw new IllegalArgumentException(
                    "it holds pickled Python objects, which only Python can read; save numbers or fixed-width strings");
        }
        Matcher parts = FORM.matcher(descr);
        if (!parts.matches()) {
            throw unknown(descr);
        }
        char kind = parts.group(2).charAt(0);
        int bytes = Struct.checkedSize(Long.parseLong(parts.group(3)) * (kind == 'U' ? 4 : 1));
        String unit = Objects.requireNonNullElse(parts.group(4), "");
        boolean known = switch (kind) {
            case 'b' -> bytes == 1;
            case 'i', 'u' -> List.of(1, 2, 4, 8).contains(bytes);
            case 'f' -> List.of(2, 4, 8, 12, 16).contains(bytes);
            case 'c' -> List.of(8, 16, 24, 32).contains(bytes);
            case 'm', 'M' -> bytes == 8;
            default -> true;
        };
        if (!known || (!unit.isEmpty() && kind != 'm' && kind != 'M')) {
            throw unknown(descr);
        }
        boolean foreign = parts.group(1).equals(LITTLE_ENDIAN ? ">" : "<");
        return new Scalar(foreign && wordBytes(kind, bytes) > 1, kind, bytes, unit);
    }

    private static IllegalArgumentException unknown(String descr) {
        return new IllegalArgumentException("its type '" + descr + "' is not one that NumPy writes");
    }

    /** The length of the runs of bytes that a change of byte order reverses. */
    private static int wordBytes(char kind, int bytes) {
        return switch (kind) {
            case 'S', 'V' -> 1;
            case 'U' -> 4;
            case 'c' -> bytes / 2;
            default -> bytes;
        };
    }

    @Override
    public Optional<Dtype> join(Dtype other) {
        boolean string = kind == 'S' || kind == 'U';
        if (other instanceof Scalar that
                && kind == that.kind
                && unit.equals(that.unit)
                && (string || bytes == that.bytes)) {
            return Optional.of(new Scalar(false, kind, Math.max(bytes, that.bytes), unit));
        }
        return Optional.empty();
    }

    @Override
    public void convert(MemorySegment from, long fromOffset, Dtype target, MemorySegment to, long toOffset) {
        if (swapped) {
            int word = wordBytes(kind, bytes);
            for (int start = 0; start < bytes; start += word) {
                for (int i = 0; i < word; i++) {
                    to.set(JAVA_BYTE, toOffset + start + i, from.get(JAVA_BYTE, fromOffset + start + word - 1 - i));
                }
            }
        } else {
            MemorySegment.copy(from, fromOffset, to, toOffset, bytes);
        }
        if (target.bytes() > bytes) {
            to.asSlice(toOffset + bytes, target.bytes() - bytes).fill((byte) 0);
        }
    }

    @Override
    public String toString() {
        char order = wordBytes(kind, bytes) == 1 ? '|' : LITTLE_ENDIAN != swapped ? '<' : '>';
        return "'" + order + kind + (kind == 'U' ? bytes / 4 : bytes) + unit + "'";
    }
}
