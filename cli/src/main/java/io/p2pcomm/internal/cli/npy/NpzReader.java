package io.p2pcomm.internal.cli.npy;

import java.io.Closeable;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.zip.CRC32;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/** Reads a .npz archive, which is a zip file of .npy files. An exception's message goes after the file's name. */
public final class NpzReader implements Closeable {
    /** Headers compress a thousandfold, so the length of the file does not bound the memory that they take. */
    private static final int MAX_INDEX_BYTES = 100_000_000;

    private final ZipFile zip;

    public NpzReader(Path file) throws IOException {
        try {
            zip = new ZipFile(file.toFile());
        } catch (ZipException | EOFException e) {
            throw new IOException(
                    "it is truncated, damaged or not a .npz file: "
                            + Objects.requireNonNullElse(e.getMessage(), "it ends too soon"),
                    e);
        }
    }

    /** Returns whether all members are named as arrays, which tells a .npz file from other zip files. */
    public boolean holdsOnlyArrays() {
        return zip.stream().allMatch(entry -> entry.getName().endsWith(NpzIndex.ARRAY_SUFFIX));
    }

    public NpzIndex index() throws IOException {
        List<NpzIndex.Member> members = new ArrayList<>();
        Set<String> names = new HashSet<>();
        long indexBytes = 0;
        for (ZipEntry entry : Collections.list(zip.entries())) {
            String name = entry.getName();
            if (!names.add(name)) {
                throw new IOException("it holds '" + name + "' twice");
            }
            byte[] head = head(name);
            indexBytes += name.length() + head.length;
            if (indexBytes > MAX_INDEX_BYTES) {
                throw new IOException("its names and headers take more than " + MAX_INDEX_BYTES + " bytes");
            }
            members.add(new NpzIndex.Member(name, entry.getMethod() == ZipEntry.DEFLATED, entry.getSize(), head));
        }
        return new NpzIndex(Objects.requireNonNullElse(zip.getComment(), ""), members);
    }

    /** Returns a member's bytes. The read that reaches their end fails if they are not what the archive promises. */
    public InputStream open(String name) throws IOException {
        ZipEntry entry = zip.getEntry(name);
        return new Verified(entry, zip.getInputStream(entry));
    }

    /** As in NumPy, a member that begins as an array is one, whatever its name. */
    private byte[] head(String name) throws IOException {
        byte[] prefix = start(name, NpyHeader.PREFIX_BYTES);
        try {
            boolean array = NpyHeader.hasMagic(prefix) || name.endsWith(NpzIndex.ARRAY_SUFFIX);
            return array ? start(name, NpyHeader.length(prefix)) : new byte[0];
        } catch (IllegalArgumentException e) {
            throw new IOException("in '" + name + "': " + e.getMessage(), e);
        }
    }

    private byte[] start(String name, int bytes) throws IOException {
        try (InputStream member = open(name)) {
            return member.readNBytes(bytes);
        }
    }

    @Override
    public void close() throws IOException {
        zip.close();
    }

    /** Checks a member's length and checksum, which {@link ZipFile} leaves to its caller. */
    private static final class Verified extends InputStream {
        private final ZipEntry entry;
        private final InputStream in;
        private final CRC32 checksum = new CRC32();
        private long left;

        Verified(ZipEntry entry, InputStream in) {
            this.entry = entry;
            this.in = in;
            this.left = entry.getSize();
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
        }

        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
            if (left == 0) {
                return length == 0 ? 0 : -1;
            }
            try {
                int count = in.read(into, offset, Math.clamp(left, 0, length));
                if (count < 0 || left < 0) {
                    throw new EOFException("it is shorter than the archive says");
                }
                checksum.update(into, offset, count);
                left -= count;
                if (left == 0 && (checksum.getValue() != entry.getCrc() || in.read() >= 0)) {
                    throw new ZipException("its checksum is wrong");
                }
                return count;
            } catch (ZipException | EOFException e) {
                throw new IOException("'" + entry.getName() + "' in it is damaged: " + e.getMessage(), e);
            }
        }

        @Override
        public void close() throws IOException {
            in.close();
        }
    }
}
