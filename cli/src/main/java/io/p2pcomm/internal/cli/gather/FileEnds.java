package io.p2pcomm.internal.cli.gather;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import io.p2pcomm.internal.cli.safetensors.SafetensorsHeader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.List;

/**
 * A file's length with its first and last bytes, which is enough to tell what it is.
 *
 * @param head includes the whole header of a .npy or safetensors file
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record FileEnds(long bytes, byte[] head, byte[] tail) {
    private static final int SAMPLE_BYTES = 4096;

    /** A zip file's last records may be followed by a comment of 64 KiB. */
    private static final int TAIL_BYTES = (64 << 10) + SAMPLE_BYTES;

    static FileEnds read(FileChannel file) throws IOException {
        long bytes = file.size();
        byte[] head = read(file, 0, SAMPLE_BYTES);
        try {
            int header = NpyHeader.hasMagic(head) ? NpyHeader.length(head) : SafetensorsHeader.length(head);
            if (header > head.length && header <= bytes) {
                head = read(file, 0, header);
            }
        } catch (IllegalArgumentException noHeader) {
            // Whether that is an error depends on the other shards, and the plan decides it.
        }
        return new FileEnds(bytes, head, read(file, Math.max(0, bytes - TAIL_BYTES), TAIL_BYTES));
    }

    private static byte[] read(FileChannel file, long position, int bytes) throws IOException {
        return Channels.newInputStream(file.position(position)).readNBytes(bytes);
    }

    /** Returns the ends of the file that these would make if they were joined as bytes. */
    static FileEnds joined(List<FileEnds> pieces) {
        ByteArrayOutputStream head = new ByteArrayOutputStream();
        ByteArrayOutputStream tail = new ByteArrayOutputStream();
        long bytes = 0;
        for (FileEnds piece : pieces) {
            if (head.size() == bytes) {
                head.writeBytes(piece.head);
            }
            if (piece.tail.length < piece.bytes) {
                tail.reset();
            }
            tail.writeBytes(piece.tail);
            bytes += piece.bytes;
        }
        return new FileEnds(bytes, head.toByteArray(), tail.toByteArray());
    }

    /** Returns these ends with only as much of the tail as is worth sending to every rank. */
    FileEnds withShortTail() {
        return new FileEnds(
                bytes, head, Arrays.copyOfRange(tail, Math.max(0, tail.length - SAMPLE_BYTES), tail.length));
    }

    /** Returns whether the file has these bytes, given as Latin-1, at an offset. */
    boolean has(int offset, String magic) {
        return matches(head, offset, magic);
    }

    boolean endsWith(String magic) {
        return hasBeforeEnd(magic.length(), magic);
    }

    boolean hasBeforeEnd(int distance, String magic) {
        return matches(tail, tail.length - distance, magic);
    }

    /** Text in UTF-8 or any 8-bit encoding has no control characters but for line ends, tabs, pages and colours. */
    boolean looksLikeText() {
        for (byte[] sample : List.of(head, tail)) {
            for (byte next : sample) {
                if (next >= 0 && next < ' ' && "\t\n\r\f\033".indexOf(next) < 0) {
                    return false;
                }
            }
        }
        return true;
    }

    private static boolean matches(byte[] sample, int offset, String magic) {
        int end = offset + magic.length();
        return offset >= 0
                && end <= sample.length
                && Arrays.equals(sample, offset, end, magic.getBytes(ISO_8859_1), 0, magic.length());
    }
}
