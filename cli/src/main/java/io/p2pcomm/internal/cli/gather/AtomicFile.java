package io.p2pcomm.internal.cli.gather;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.WRITE;

import io.p2pcomm.internal.cli.rank.Libc;
import io.p2pcomm.internal.os.Linux;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.UUID;

/**
 * A file that appears whole or not at all. Where the file system allows, it has no name while it is written, so not
 * even a kill leaves anything behind; elsewhere it is a hidden file beside the target.
 */
final class AtomicFile implements AutoCloseable {
    private static final int O_TMPFILE = Linux.isAarch64() ? 0x404000 : 0x410000;
    private static final int O_WRONLY_TMPFILE_CLOEXEC = 0x1 | O_TMPFILE | 0x80000;
    private static final int AT_FDCWD = -100;
    private static final int AT_SYMLINK_FOLLOW = 0x400;
    private static final int READ_WRITE_FOR_ALL = 0x1b6;

    private final Path target;
    private final Path hidden;
    private final int nameless;
    private final FileChannel channel;

    /** Begins a file for a target that {@link #resolve} has returned. */
    AtomicFile(Path target) throws IOException {
        this.target = target;
        this.hidden = target.resolveSibling(".p2pcomm-" + UUID.randomUUID() + ".part");
        this.nameless = openNameless(target.resolveSibling("."));
        hidden.toFile().deleteOnExit();
        this.channel = nameless < 0 ? FileChannel.open(hidden, CREATE_NEW, WRITE) : FileChannel.open(written(), WRITE);
        if (Files.exists(target)) {
            Files.setPosixFilePermissions(written(), Files.getPosixFilePermissions(target));
        }
    }

    /** Follows links, so that the file they lead to is replaced, and refuses what a rename would destroy. */
    static Path resolve(Path path) throws IOException {
        if (!Files.exists(path)) {
            return path.toAbsolutePath().resolveSibling(".").toRealPath().resolve(path.getFileName());
        } else if (!Files.isRegularFile(path)) {
            throw new IOException(Files.isDirectory(path) ? "it is a folder" : "it is not a regular file");
        } else if (!Files.isWritable(path)) {
            throw new IOException("permission denied");
        }
        return path.toRealPath();
    }

    /** Returns a text that is equal for two processes only if their targets are the same file. */
    static String identity(Path target) throws IOException {
        Path kernel = Path.of("/proc/sys/kernel/random/boot_id");
        Object folder = Files.readAttributes(target.resolveSibling("."), BasicFileAttributes.class)
                .fileKey();
        return folder != null && Files.isReadable(kernel)
                ? Files.readString(kernel) + folder + target
                : UUID.randomUUID().toString();
    }

    FileChannel channel() {
        return channel;
    }

    /** Makes the contents durable. A full disk shows here at the latest. */
    void flush() throws IOException {
        channel.force(false);
    }

    void commit() throws IOException {
        if (nameless >= 0) {
            giveName();
        }
        Files.move(hidden, target, StandardCopyOption.ATOMIC_MOVE);
    }

    @Override
    public void close() throws IOException {
        try (channel) {
            if (nameless >= 0) {
                Libc.call("close", FunctionDescriptor.of(JAVA_INT, JAVA_INT), nameless);
            }
            Files.deleteIfExists(hidden);
        }
    }

    private Path written() {
        return nameless < 0 ? hidden : Path.of("/proc/self/fd/" + nameless);
    }

    private static int openNameless(Path folder) {
        if (!Linux.isSupported() || !Files.isDirectory(Path.of("/proc/self/fd"))) {
            return -1;
        }
        try (Arena arena = Arena.ofConfined()) {
            return Libc.callVariadic(
                    "open",
                    FunctionDescriptor.of(JAVA_INT, ADDRESS, JAVA_INT, JAVA_INT),
                    arena.allocateFrom(folder.toString()),
                    O_WRONLY_TMPFILE_CLOEXEC,
                    READ_WRITE_FOR_ALL);
        }
    }

    private void giveName() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            int result = Libc.call(
                    "linkat",
                    FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS, JAVA_INT, ADDRESS, JAVA_INT),
                    AT_FDCWD,
                    arena.allocateFrom(written().toString()),
                    AT_FDCWD,
                    arena.allocateFrom(hidden.toString()),
                    AT_SYMLINK_FOLLOW);
            if (result != 0) {
                throw new IOException("the finished file could not be entered in its folder");
            }
        }
    }
}
