package io.p2pcomm.internal.cli.gather;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.Locale;

/** What a rank tells the others about its input. */
record Shard(int rank, String name, FileKind kind, FileEnds ends) {
    static Shard decode(byte[] encoded) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(encoded));
        return new Shard(
                in.readInt(),
                in.readUTF(),
                FileKind.valueOf(in.readUTF()),
                new FileEnds(in.readLong(), in.readNBytes(in.readInt()), in.readAllBytes()));
    }

    byte[] encode() throws IOException {
        ByteArrayOutputStream encoded = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(encoded);
        out.writeInt(rank);
        out.writeUTF(name);
        out.writeUTF(kind.name());
        out.writeLong(ends.bytes());
        out.writeInt(ends.head().length);
        out.write(ends.head());
        out.write(ends.tail());
        return encoded.toByteArray();
    }

    boolean isNamed(String suffix) {
        return name.toLowerCase(Locale.ROOT).endsWith(suffix);
    }

    @Override
    public String toString() {
        return name + " of rank " + rank;
    }
}
