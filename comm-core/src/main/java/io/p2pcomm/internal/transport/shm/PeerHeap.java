package io.p2pcomm.internal.transport.shm;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.os.ProcessMemory;
import io.p2pcomm.internal.transport.PeerMemory;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** A peer's {@link SharedHeap}, opened here. Its file never shrinks, so mappings stay safe even if the peer dies. */
public final class PeerHeap implements PeerMemory, AutoCloseable {
    private final int fd;
    private final ProcessMemory process;
    private final List<Memory> mappings = new ArrayList<>();
    private Memory whole = Memory.EMPTY;
    private long knownBytes;

    /** Takes a {@link SharedHeap#path}, and takes over a descriptor of that file. */
    PeerHeap(String path, int fd) {
        process = new ProcessMemory(Long.parseLong(path.split("/", -1)[2]));
        this.fd = fd;
    }

    @Override
    public ProcessMemory process() {
        return process;
    }

    @Override
    public Memory covering(long offset, long bytes) throws IOException {
        requireInFile(offset, bytes);
        if (offset + bytes > whole.bytes()) {
            // Address space is cheap, and a new mapping has to fault all its pages in again.
            whole = addMapping(0, Math.max(1L << 30, 2 * knownBytes));
        }
        return whole;
    }

    @Override
    public Memory map(long offset, long bytes) throws IOException {
        requireInFile(offset, bytes);
        return addMapping(offset, bytes);
    }

    /** As {@link #map}, but the caller unmaps the block, which may be after {@link #close}. Returns its address. */
    long mapApart(long offset, long bytes) throws IOException {
        requireInFile(offset, bytes);
        return Linux.map(fd, offset, bytes);
    }

    @Override
    public void close() {
        mappings.forEach(mapping -> Linux.unmap(mapping.address(), mapping.bytes()));
        Linux.close(fd);
    }

    private Memory addMapping(long offset, long bytes) throws IOException {
        Memory mapping = Memory.ofAddress(Linux.map(fd, offset, bytes), bytes);
        mappings.add(mapping);
        return mapping;
    }

    private void requireInFile(long offset, long bytes) throws IOException {
        if (bytes > knownBytes - offset) {
            knownBytes = Linux.size(fd);
        }
        if (offset < 0 || bytes < 0 || bytes > knownBytes - offset) {
            throw new IOException(bytes + " bytes at " + offset + " are outside a shared heap of " + knownBytes);
        }
    }
}
