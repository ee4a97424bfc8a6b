package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;

/**
 * What a rank tells the others about its input.
 *
 * @param head the file's first bytes: the whole header, if it has one of the .npy format
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
record Shard(int rank, String name, long bytes, byte[] head) {
    static Shard read(int rank, Path path, FileChannel file) throws IOException {
        byte[] head = start(file, NpyHeader.PREFIX_BYTES);
        try {
            head = start(file, Math.max(NpyHeader.length(head), NpyHeader.PREFIX_BYTES));
        } catch (IllegalArgumentException noHeader) {
            // Whether that is an error depends on the other shards, and the plan decides it.
        }
        return new Shard(rank, path.toString(), file.size(), head);
    }

    private static byte[] start(FileChannel file, int bytes) throws IOException {
        return Channels.newInputStream(file.position(0)).readNBytes(bytes);
    }

    static Shard decode(byte[] encoded) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(encoded));
        return new Shard(in.readInt(), in.readUTF(), in.readLong(), in.readAllBytes());
    }

    byte[] encode() throws IOException {
        ByteArrayOutputStream encoded = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(encoded);
        out.writeInt(rank);
        out.writeUTF(name);
        out.writeLong(bytes);
        out.write(head);
        return encoded.toByteArray();
    }

    @Override
    public String toString() {
        return name + " of rank " + rank;
    }
}
