package io.p2pcomm.internal.cli.gather;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import io.p2pcomm.internal.cli.npy.NpzIndex;
import io.p2pcomm.internal.cli.npy.NpzReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.FileChannel.MapMode;
import java.nio.channels.ReadableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** This rank's input. It gives the bytes of one share at a time, from the file itself or from a member of it. */
final class ShardFile implements Closeable {
    private final Path path;
    private final FileChannel file;
    private @Nullable NpzReader archive;
    private @Nullable ReadableByteChannel member;

    ShardFile(Path path) throws IOException {
        if (Files.exists(path) && !Files.isRegularFile(path)) {
            throw new IOException(Files.isDirectory(path) ? "it is a folder" : "it is not a regular file");
        }
        this.path = path;
        this.file = FileChannel.open(path);
    }

    Shard describe(int rank, boolean asBytes) throws IOException {
        if (asBytes) {
            return new Shard(
                    rank, path.toString(), FileKind.OTHER, new FileEnds(file.size(), new byte[0], new byte[0]));
        }
        FileEnds ends = FileEnds.read(file);
        FileKind kind = FileKind.of(ends);
        return new Shard(
                rank, path.toString(), kind == FileKind.ZIP && isNpz() ? FileKind.NPZ : kind, ends.withShortTail());
    }

    private boolean isNpz() {
        try (NpzReader zip = new NpzReader(path)) {
            return zip.holdsOnlyArrays();
        } catch (IOException notOne) {
            return false;
        }
    }

    /** Reads the file as a .npz archive from now on. */
    NpzIndex openArchive() throws IOException {
        archive = new NpzReader(path);
        return archive.index();
    }

    /** Has {@link #read} begin at a share's data. */
    void seek(ArrayShare share) throws IOException {
        if (archive == null) {
            file.position(share.offset());
            return;
        }
        if (member != null) {
            member.close();
        }
        InputStream stream = archive.open(share.array().name());
        member = Channels.newChannel(stream);
        stream.skipNBytes(share.offset());
    }

    /** Fills {@code into} with the next bytes. */
    void read(MemorySegment into) throws IOException {
        ReadableByteChannel source = member == null ? file : member;
        ByteBuffer buffer = into.asByteBuffer();
        while (buffer.hasRemaining()) {
            if (source.read(buffer) < 0) {
                throw new IOException("it was truncated while it was being read");
            }
        }
    }

    /**
     * Returns a share's data for reading in any order. A member of an archive is first unpacked beside {@code output},
     * where there is known to be room, into a file that loses its name as soon as it is open.
     */
    MemorySegment map(ArrayShare share, Path output, Arena arena) throws IOException {
        long bytes = share.array().bytes();
        if (archive == null) {
            return file.map(MapMode.READ_ONLY, share.offset(), bytes, arena);
        }
        Path scratch = output.resolveSibling(".p2pcomm-" + UUID.randomUUID() + ".part");
        try (FileChannel unpacked = FileChannel.open(scratch, CREATE_NEW, READ, WRITE, DELETE_ON_CLOSE);
                InputStream stream = archive.open(share.array().name())) {
            stream.transferTo(Channels.newOutputStream(unpacked));
            return unpacked.map(MapMode.READ_ONLY, share.offset(), bytes, arena);
        }
    }

    @Override
    public void close() throws IOException {
        try (file) {
            if (archive != null) {
                archive.close();
            }
        }
    }
}
