package io.p2pcomm.internal.cli.npy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * The header of a .npy file, in format 1.0, 2.0 or 3.0:
 *
 * <pre>
 * \x93NUMPY | major, minor | length of the text: 2 bytes in 1.0, else 4 | a Python dict: Latin-1, or UTF-8 in 3.0
 * </pre>
 *
 * What cannot be read is an {@code IllegalArgumentException}, whose message goes after the file's name.
 */
public record NpyHeader(Dtype type, boolean fortranOrder, List<Long> shape) {
    /** How much of a file {@link #length} needs. */
    public static final int PREFIX_BYTES = 12;

    private static final int MAX_BYTES = 1 << 20;
    private static final int MAX_AXES = 64;
    private static final byte[] MAGIC = "\223NUMPY".getBytes(ISO_8859_1);
    private static final int ALIGNMENT = 64;

    /** NumPy leaves room for the outermost axis to grow to this many digits. */
    private static final int GROWTH_DIGITS = 21;

    /** Refuses an array whose size in bytes is not a {@code long}. */
    public NpyHeader {
        product(List.of(product(shape), (long) type.bytes()));
    }

    /** Returns whether a file that begins so is in this format. */
    public static boolean hasMagic(byte[] start) {
        return start.length >= MAGIC.length && Arrays.equals(start, 0, MAGIC.length, MAGIC, 0, MAGIC.length);
    }

    /** Returns where the data begins in a file that begins so. */
    public static int length(byte[] start) {
        if (!hasMagic(start)) {
            throw new IllegalArgumentException(
                    start.length < MAGIC.length ? "it is truncated before its header" : "it is not a .npy file");
        }
        requireBytes(start, PREFIX_BYTES);
        int major = start[6];
        if (major < 1 || major > 3 || start[7] != 0) {
            throw new IllegalArgumentException("its format version, " + major + "." + start[7] + ", is not supported");
        }
        ByteBuffer bytes = ByteBuffer.wrap(start).order(ByteOrder.LITTLE_ENDIAN);
        long text = major == 1 ? Short.toUnsignedLong(bytes.getShort(8)) : Integer.toUnsignedLong(bytes.getInt(8));
        if (text > MAX_BYTES) {
            throw new IllegalArgumentException("its header claims " + text + " bytes; the limit is " + MAX_BYTES);
        }
        return textOffset(major) + (int) text;
    }

    /** Reads the header from the start of a file. */
    public static NpyHeader parse(byte[] start) {
        int length = length(start);
        requireBytes(start, length);
        int offset = textOffset(start[6]);
        String text = new String(start, offset, length - offset, start[6] == 3 ? UTF_8 : ISO_8859_1);
        if (Literal.parse(text) instanceof Literal.Dictionary(Map<String, Literal> entries)
                && entries.keySet().equals(Set.of("descr", "fortran_order", "shape"))
                && entries.get("fortran_order") instanceof Literal.Truth(boolean fortranOrder)) {
            Dtype type = Struct.parse(requireNonNull(entries.get("descr")));
            return new NpyHeader(type, fortranOrder, shape(requireNonNull(entries.get("shape"))));
        }
        throw new IllegalArgumentException("its header does not hold just descr, fortran_order and shape");
    }

    /** Writes the header as {@code numpy.save} does, in the oldest format that can hold it. The type has no padding. */
    public byte[] encode() {
        String text = "{'descr': " + type + ", 'fortran_order': " + (fortranOrder ? "True" : "False") + ", 'shape': "
                + shapeText() + ", }";
        if (!shape.isEmpty()) {
            Long outermost = fortranOrder ? shape.getLast() : shape.getFirst();
            text += " ".repeat(GROWTH_DIGITS - outermost.toString().length());
        }
        boolean latin1 = ISO_8859_1.newEncoder().canEncode(text);
        byte[] encoded = text.getBytes(latin1 ? ISO_8859_1 : UTF_8);
        int major = !latin1 ? 3 : paddedLength(1, encoded) - textOffset(1) > 0xFFFF ? 2 : 1;

        byte[] header = new byte[paddedLength(major, encoded)];
        Arrays.fill(header, (byte) ' ');
        header[header.length - 1] = '\n';
        ByteBuffer out = ByteBuffer.wrap(header).order(ByteOrder.LITTLE_ENDIAN);
        out.put(MAGIC).put((byte) major).put((byte) 0);
        int textLength = header.length - textOffset(major);
        (major == 1 ? out.putShort((short) textLength) : out.putInt(textLength)).put(encoded);
        return header;
    }

    public long items() {
        return product(shape);
    }

    public long dataBytes() {
        return items() * type.bytes();
    }

    /** Returns whether C and Fortran order would lay this array out differently. */
    public boolean orderMatters() {
        return items() > 0 && shape.stream().filter(length -> length > 1).count() > 1;
    }

    public String shapeText() {
        return Literal.tuple(shape);
    }

    static List<Long> shape(Literal literal) {
        if (!(literal instanceof Literal.Tuple(List<Literal> items)) || items.size() > MAX_AXES) {
            throw new IllegalArgumentException(
                    "a shape in its header is not a tuple of up to " + MAX_AXES + " lengths");
        }
        List<Long> shape = new ArrayList<>();
        for (Literal item : items) {
            if (!(item instanceof Literal.IntegerLiteral(long length))) {
                throw new IllegalArgumentException("a length in its header is not a number");
            }
            shape.add(length);
        }
        return shape;
    }

    static long product(List<Long> factors) {
        try {
            return factors.stream().reduce(1L, Math::multiplyExact);
        } catch (ArithmeticException e) {
            throw new IllegalArgumentException("its shape is too large for any file", e);
        }
    }

    private static int paddedLength(int major, byte[] text) {
        return ((textOffset(major) + text.length + 1) / ALIGNMENT + 1) * ALIGNMENT;
    }

    private static int textOffset(int major) {
        return major == 1 ? 10 : 12;
    }

    private static void requireBytes(byte[] start, int bytes) {
        if (start.length < bytes) {
            throw new IllegalArgumentException("it is truncated inside its header");
        }
    }
}
