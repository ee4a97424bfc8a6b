package io.p2pcomm.internal.status;

import io.p2pcomm.internal.os.Linux;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.zip.CRC32;

/**
 * A file in a rank's memory, through which {@code p2pcomm status} asks it about its job. It has no name, so nothing is left
 * of it after a kill, and is opened through {@code /proc/PID/fd}, which only the same user may. The asker changes a word, and
 * the rank, which looks at each tick, writes an answer with the next serial number.
 *
 * <pre>
 * 0 version   8 job id   16 rank   20 size   24 request   32 serial   40 length   44 checksum   48 replies
 * </pre>
 */
public final class StatusFile implements AutoCloseable {
    /** What its descriptor's link in {@code /proc} begins with. */
    public static final String LINK = "/memfd:p2pcomm-status";

    private static final long VERSION = 1;
    private static final int REQUEST_AT = 24;
    private static final int ANSWER_AT = 32;
    private static final int REPLIES_AT = 48;

    /** Whose file it is. */
    public record Identity(long jobId, int rank, int size) {}

    /**
     * What a survey found out about one rank.
     *
     * @param status an encoded {@link RankStatus}, or nothing if the rank did not answer
     * @param fate why the job has given the rank up, or nothing
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    public record Reply(byte[] status, String fate) {}

    private final RandomAccessFile file;
    private final byte[] word = new byte[Long.BYTES];
    private long lastRequest;

    private StatusFile(Path path) throws IOException {
        this.file = new RandomAccessFile(path.toFile(), "rw");
    }

    /** Creates a rank's own. */
    public static StatusFile create(Identity owner) throws IOException {
        int descriptor = Linux.createMemoryFile(LINK.substring(LINK.indexOf(':') + 1));
        StatusFile created;
        try {
            created = new StatusFile(Path.of("/proc/self/fd/" + descriptor));
        } finally {
            Linux.close(descriptor);
        }
        try {
            ByteBuffer header = ByteBuffer.allocate(REPLIES_AT);
            created.file.write(header.putLong(VERSION)
                    .putLong(owner.jobId)
                    .putInt(owner.rank)
                    .putInt(owner.size)
                    .array());
            return created;
        } catch (IOException e) {
            created.close();
            throw e;
        }
    }

    /** Opens another process's, by its descriptor's link, which may have come to stand for another file since it was seen. */
    public static StatusFile open(Path link) throws IOException {
        requireStatusFile(link);
        StatusFile opened = new StatusFile(link);
        try {
            requireStatusFile(link);
            return opened;
        } catch (IOException e) {
            opened.close();
            throw e;
        }
    }

    private static void requireStatusFile(Path link) throws IOException {
        if (!Files.readSymbolicLink(link).toString().startsWith(LINK)) {
            throw new NoSuchFileException(link.toString());
        }
    }

    public Identity owner() throws IOException {
        if (wordAt(0) != VERSION) {
            throw new IOException("it runs another version of P2PComm");
        }
        return new Identity(file.readLong(), file.readInt(), file.readInt());
    }

    /** Whether somebody has asked since the last call. */
    public boolean takeRequest() throws IOException {
        long before = lastRequest;
        lastRequest = wordAt(REQUEST_AT);
        return lastRequest != before;
    }

    /** Returns the serial number of the last answer so far. */
    public long ask() throws IOException {
        long serial = wordAt(ANSWER_AT);
        file.seek(REQUEST_AT);
        file.writeLong(ThreadLocalRandom.current().nextLong());
        return serial;
    }

    /** Writes a reply for each rank of the job. */
    public void answer(List<Reply> replies) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        for (Reply reply : replies) {
            out.writeShort(reply.status.length);
            out.write(reply.status);
            out.writeUTF(reply.fate);
        }
        byte[] body = bytes.toByteArray();
        long serial = wordAt(ANSWER_AT) + 1;
        file.seek(REPLIES_AT);
        file.write(body);
        file.seek(ANSWER_AT);
        file.write(ByteBuffer.allocate(REPLIES_AT - ANSWER_AT)
                .putLong(serial)
                .putInt(body.length)
                .putInt(checksum(body))
                .array());
    }

    /** Returns nothing until there is a whole answer after that one. */
    public List<Reply> answerAfter(long serial) throws IOException {
        if (wordAt(ANSWER_AT) == serial) {
            return List.of();
        }
        byte[] body = new byte[Math.clamp(file.readInt(), 0, (int) file.length() - REPLIES_AT)];
        int checksum = file.readInt();
        file.readFully(body);
        List<Reply> replies = new ArrayList<>();
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(body));
        for (boolean whole = checksum == checksum(body); whole && in.available() > 0; ) {
            replies.add(new Reply(in.readNBytes(in.readUnsignedShort()), in.readUTF()));
        }
        return replies;
    }

    private long wordAt(long position) throws IOException {
        file.seek(position);
        file.readFully(word);
        return ByteBuffer.wrap(word).getLong();
    }

    private static int checksum(byte[] bytes) {
        CRC32 crc = new CRC32();
        crc.update(bytes);
        return (int) crc.getValue();
    }

    @Override
    public void close() throws IOException {
        file.close();
    }
}
