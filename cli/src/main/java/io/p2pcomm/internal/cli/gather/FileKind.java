package io.p2pcomm.internal.cli.gather;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.p2pcomm.internal.cli.safetensors.SafetensorsHeader;
import java.nio.ByteBuffer;
import java.util.stream.IntStream;

/** The containers that are corrupt when two are joined as bytes. A piece of one is {@link #OTHER}, where that shows. */
enum FileKind {
    NPZ(".npz"),
    SAFETENSORS("safetensors"),
    ZIP("zip or PyTorch"),
    ZIPS("PyTorch distributed checkpoint"),
    PARQUET("Parquet"),
    ARROW("Arrow"),
    HDF5("HDF5"),
    OLD_PYTORCH("PyTorch"),
    OTHER("other");

    private static final String HDF5_MAGIC = "\211HDF\r\n\032\n";

    /** The pickled number with which {@code torch.save} began a file before it used zip. */
    private static final String OLD_PYTORCH_MAGIC = "\212\012\154\374\234\106\371\040\152\250\120\031";

    private static final String ARROW_MESSAGE = "\377\377\377\377";

    private static final int ZIP_END = 0x06054b50;
    private static final int ZIP_END_BYTES = 22;
    private static final int ZIP64_LOCATOR = 0x07064b50;
    private static final int ZIP64_LOCATOR_BYTES = 20;
    private static final int ZIP64_END_BYTES = 56;

    private final String label;

    FileKind(String label) {
        this.label = label;
    }

    /** Never returns {@link #NPZ}, which only the names inside tell from {@link #ZIP}. */
    static FileKind of(FileEnds file) {
        if (isZip(file)) {
            return ZIP;
        } else if (file.has(0, "PK\3\4") && file.hasBeforeEnd(ZIP_END_BYTES, "PK\5\6")) {
            // Zip files end to end, as torch.distributed.checkpoint writes one for each tensor.
            return ZIPS;
        } else if (isBetween(file, "PAR1", "PAR1") || isBetween(file, "PARE", "PARE")) {
            return PARQUET;
        } else if (isBetween(file, "ARROW1", "ARROW1") || isBetween(file, "FEA1", "FEA1") || isArrowStream(file)) {
            return ARROW;
        } else if (IntStream.of(0, 512, 1024, 2048).anyMatch(userBlock -> file.has(userBlock, HDF5_MAGIC))) {
            return HDF5;
        } else if (file.has(0, "\200") && (file.has(2, OLD_PYTORCH_MAGIC) || file.has(11, OLD_PYTORCH_MAGIC))) {
            return OLD_PYTORCH;
        }
        return isSafetensors(file) ? SAFETENSORS : OTHER;
    }

    /** Returns whether the file is known to be whole. The first piece of an HDF5 file looks like all of it. */
    boolean isKnownWhole() {
        return this != OTHER && this != ZIPS && this != HDF5 && this != OLD_PYTORCH;
    }

    @Override
    public String toString() {
        return label;
    }

    private static boolean isBetween(FileEnds file, String first, String last) {
        return file.bytes() > first.length() + last.length() && file.has(0, first) && file.endsWith(last);
    }

    /** Raw integers may begin with -1 and end with -1, 0 as well, so the first message has to make sense too. */
    private static boolean isArrowStream(FileEnds file) {
        if (!isBetween(file, ARROW_MESSAGE, ARROW_MESSAGE + "\0\0\0\0") || file.head().length < 12) {
            return false;
        }
        ByteBuffer head = ByteBuffer.wrap(file.head()).order(LITTLE_ENDIAN);
        int schemaBytes = head.getInt(4);
        int root = head.getInt(8);
        return schemaBytes % 8 == 0 && schemaBytes < file.bytes() && root > 0 && root % 4 == 0 && root < schemaBytes;
    }

    private static boolean isSafetensors(FileEnds file) {
        try {
            SafetensorsHeader.parse(file.head(), file.bytes());
            return true;
        } catch (IllegalArgumentException notOne) {
            return false;
        }
    }

    /** A zip file is whole if its last record says that the directory ends where that record begins. */
    private static boolean isZip(FileEnds file) {
        if (!file.has(0, "PK")) {
            return false;
        }
        ByteBuffer tail = ByteBuffer.wrap(file.tail()).order(LITTLE_ENDIAN);
        for (int at = tail.limit() - ZIP_END_BYTES; at >= 0; at--) {
            if (tail.getInt(at) == ZIP_END) {
                int locator = at - ZIP64_LOCATOR_BYTES;
                long expected = locator >= 0 && tail.getInt(locator) == ZIP64_LOCATOR
                        ? tail.getLong(locator + 8) + ZIP64_END_BYTES + ZIP64_LOCATOR_BYTES
                        : Integer.toUnsignedLong(tail.getInt(at + 12)) + Integer.toUnsignedLong(tail.getInt(at + 16));
                if (expected == file.bytes() - tail.limit() + at) {
                    return true;
                }
            }
        }
        return false;
    }
}
