package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.os.Linux;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/**
 * A nameless file that holds a flag for each rank of a group. Every rank maps it by itself, so its flags outlive any
 * peer and are never given to another use.
 */
final class SharedFlags implements AutoCloseable {
    /**
     * Where the ranks on this host find the file.
     *
     * @param nonce the file's first bytes, which prove that it is the right one
     */
    record FlagFile(long pid, long fd, long nonce) {
        private Path path() {
            return Path.of("/proc/" + pid + "/fd/" + fd);
        }

        /** The first flag's place is taken by the nonce. */
        MemorySegment map(int ranks, Arena arena) throws IOException {
            try (FileChannel file = FileChannel.open(path(), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
                ByteBuffer first = ByteBuffer.allocate(Long.BYTES);
                if (file.size() != bytes(ranks) || file.read(first) != Long.BYTES || first.getLong(0) != nonce) {
                    throw new IOException(path() + " is not the group's file of flags");
                }
                return file.map(FileChannel.MapMode.READ_WRITE, 0, bytes(ranks), arena);
            }
        }
    }

    final FlagFile file;

    /** Creates the file, which can be mapped until this is closed. */
    SharedFlags(int ranks) throws IOException {
        long nonce = ThreadLocalRandom.current().nextLong();
        file = new FlagFile(ProcessHandle.current().pid(), Linux.createMemoryFile("p2pcomm-flags"), nonce);
        try {
            Files.write(
                    file.path(),
                    ByteBuffer.allocate(bytes(ranks)).putLong(nonce).array());
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    static List<Flag> flagsIn(MemorySegment mapping, int ranks) {
        return IntStream.rangeClosed(1, ranks)
                .mapToObj(index -> new Flag(mapping, index))
                .toList();
    }

    private static int bytes(int ranks) {
        return (int) Linux.wholePages((ranks + 1L) * Flag.SPACING_BYTES);
    }

    @Override
    public void close() {
        Linux.close((int) file.fd);
    }
}
