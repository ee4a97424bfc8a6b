package io.p2pcomm.internal.trace;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.zip.CRC32;

/**
 * Whose record it is.
 *
 * @param process the same for the records of one process, by which a grown job's generations are known to be one run
 * @param startedMillis since 1970
 * @param operations the names that entries refer to by index, like {@code algorithms}
 */
public record TraceHeader(
        long jobId,
        int rank,
        int size,
        String host,
        String process,
        long startedMillis,
        int capacity,
        List<String> operations,
        List<String> algorithms) {

    byte[] encode() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeLong(jobId);
        out.writeInt(rank);
        out.writeInt(size);
        out.writeUTF(host);
        out.writeUTF(process);
        out.writeLong(startedMillis);
        out.writeInt(capacity);
        out.writeUTF(String.join("\n", operations));
        out.writeUTF(String.join("\n", algorithms));
        byte[] body = bytes.toByteArray();
        return ByteBuffer.allocate(2 * Integer.BYTES + body.length)
                .putInt(body.length)
                .putInt(checksum(body))
                .put(body)
                .array();
    }

    static TraceHeader decode(ByteBuffer bytes) throws IOException {
        int length = bytes.getInt();
        int checksum = bytes.getInt();
        byte[] body = new byte[Math.clamp(length, 0, bytes.remaining())];
        bytes.get(body);
        if (length <= 0 || checksum != checksum(body)) {
            throw new IOException("its header is damaged");
        }
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(body));
        return new TraceHeader(
                in.readLong(),
                in.readInt(),
                in.readInt(),
                in.readUTF(),
                in.readUTF(),
                in.readLong(),
                in.readInt(),
                in.readUTF().lines().toList(),
                in.readUTF().lines().toList());
    }

    private static int checksum(byte[] bytes) {
        CRC32 crc = new CRC32();
        crc.update(bytes);
        return (int) crc.getValue();
    }
}
