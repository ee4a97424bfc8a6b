package io.p2pcomm.internal.cli.npy;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.time.LocalDateTime;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/** Writes a .npz archive in one pass, with Zip64 records where they are needed. The caller closes the file. */
public final class NpzWriter {
    private static final int BUFFER_BYTES = 256 << 10;

    /** Where the checksum lies in the header that a zip file has before each member. */
    private static final int CHECKSUM_OFFSET = 14;

    /** One time for all members, so that every rank writes the same bytes. Zip's calendar begins the day before. */
    private static final LocalDateTime TIME = LocalDateTime.of(1980, 1, 2, 0, 0);

    private final FileChannel file;
    private final ZipOutputStream zip;
    private final byte[] buffer = new byte[BUFFER_BYTES];
    private final CRC32 checksum = new CRC32();
    private ZipEntry entry = new ZipEntry("");
    private long entryOffset;

    public NpzWriter(FileChannel file, String comment) {
        this.file = file;
        this.zip = new ZipOutputStream(new BufferedOutputStream(Channels.newOutputStream(file), BUFFER_BYTES));
        zip.setComment(comment);
    }

    public void beginMember(String name, long bytes, boolean compressed) throws IOException {
        entry = new ZipEntry(name);
        entry.setTimeLocal(TIME);
        if (!compressed) {
            entry.setMethod(ZipEntry.STORED);
            entry.setSize(bytes);
            entry.setCrc(0);
        }
        checksum.reset();
        entryOffset = file.position();
        zip.putNextEntry(entry);
    }

    public void write(ByteBuffer bytes) throws IOException {
        while (bytes.hasRemaining()) {
            int count = Math.min(buffer.length, bytes.remaining());
            bytes.get(buffer, 0, count);
            checksum.update(buffer, 0, count);
            zip.write(buffer, 0, count);
        }
    }

    /**
     * The zip library wants the checksum of an uncompressed member before its data. Rather than gather everything twice,
     * we give it zero at first, and correct both its entry and the file here.
     */
    public void endMember() throws IOException {
        entry.setCrc(checksum.getValue());
        zip.closeEntry();
        zip.flush();
        ByteBuffer field =
                ByteBuffer.allocate(Integer.BYTES).order(LITTLE_ENDIAN).putInt(0, (int) checksum.getValue());
        while (entry.getMethod() == ZipEntry.STORED && field.hasRemaining()) {
            file.write(field, entryOffset + CHECKSUM_OFFSET + field.position());
        }
    }

    /** Writes the archive's directory. */
    public void finish() throws IOException {
        zip.finish();
        zip.flush();
    }
}
