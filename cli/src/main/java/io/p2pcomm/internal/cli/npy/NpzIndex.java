package io.p2pcomm.internal.cli.npy;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** What a .npz archive holds, without the data. The comment is the zip file's own, and empty if it has none. */
public record NpzIndex(String comment, List<Member> members) {
    /** How the name of a member that is an array ends. */
    public static final String ARRAY_SUFFIX = ".npy";

    /**
     * One file in the archive.
     *
     * @param bytes its length when it is not compressed
     * @param head its .npy header; empty if it is no array
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    public record Member(String name, boolean compressed, long bytes, byte[] head) {}

    public static NpzIndex decode(byte[] encoded) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(encoded));
        String comment = in.readUTF();
        List<Member> members = new ArrayList<>();
        while (in.available() > 0) {
            members.add(new Member(in.readUTF(), in.readBoolean(), in.readLong(), in.readNBytes(in.readInt())));
        }
        return new NpzIndex(comment, members);
    }

    /** Returns the form in which ranks send each other an index. It is never stored. */
    public byte[] encode() throws IOException {
        ByteArrayOutputStream encoded = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(encoded);
        out.writeUTF(comment);
        for (Member member : members) {
            out.writeUTF(member.name());
            out.writeBoolean(member.compressed());
            out.writeLong(member.bytes());
            out.writeInt(member.head().length);
            out.write(member.head());
        }
        return encoded.toByteArray();
    }
}
