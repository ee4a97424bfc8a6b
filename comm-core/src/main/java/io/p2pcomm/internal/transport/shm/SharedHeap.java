package io.p2pcomm.internal.transport.shm;

import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.os.DescriptorMailbox;
import io.p2pcomm.internal.os.FreeMemory;
import io.p2pcomm.internal.os.Linux;
import java.io.IOException;
import java.util.Iterator;
import java.util.Map;
import java.util.TreeMap;

/**
 * All of a rank's memory that peers can map, in one nameless file: any number of blocks cost one descriptor, and a peer
 * needs only an offset to find one. Thread-safe; blocks outlive {@link #close}.
 */
public final class SharedHeap implements AutoCloseable {
    /** Each block is a mapping, of which a process may have some 65,000 in all. */
    private static final int MAX_BLOCKS = 8192;

    private final long id;
    private final int fd;
    private final TreeMap<Long, Long> gapSizeByOffset = new TreeMap<>(Map.of(0L, Long.MAX_VALUE / 2));
    private int blocks;
    private boolean closed;

    /** Creates a heap whose {@code id} is random, and so proves to a peer that it opened the right file. */
    public SharedHeap(long id) throws IOException {
        this.id = id;
        this.fd = Linux.createMemoryFile("p2pcomm");
    }

    public long id() {
        return id;
    }

    /** Where a process of the same user can open this heap. */
    public String path() {
        return "/proc/" + ProcessHandle.current().pid() + "/fd/" + fd;
    }

    /** Hands this heap to a process that may not open its {@link #path}. */
    public void sendTo(String mailbox) throws IOException {
        DescriptorMailbox.send(fd, mailbox);
    }

    /** Returns a block of zeroes. */
    public synchronized SharedBlock allocate(long bytes) throws IOException {
        if (closed || blocks == MAX_BLOCKS) {
            throw new IOException("the shared heap has no more blocks");
        }
        String shortage = FreeMemory.shortage(bytes).orElse(null);
        if (shortage != null) {
            // Reserving it would call the kernel's out-of-memory killer, not fail.
            throw new IOException(shortage);
        }
        long size = Linux.wholePages(bytes);
        long offset = takeGap(size);
        try {
            Linux.reserve(fd, offset, size);
            SharedBlock block = new SharedBlock(id, offset, Linux.map(fd, offset, size), bytes);
            blocks++;
            return block;
        } catch (IOException e) {
            addGap(offset, size);
            throw e;
        }
    }

    /** Frees a block. A peer that still reads it sees zeroes or a later block, never a fault. */
    public synchronized void free(SharedBlock block) {
        long size = Linux.wholePages(block.bytes());
        Linux.discard(block.address(), size);
        Linux.unmap(block.address(), size);
        addGap(block.fileOffset(), size);
        blocks--;
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            Linux.close(fd);
        }
    }

    private long takeGap(long size) throws IOException {
        for (Iterator<Map.Entry<Long, Long>> gaps = gapSizeByOffset.entrySet().iterator(); gaps.hasNext(); ) {
            Map.Entry<Long, Long> gap = gaps.next();
            long offset = gap.getKey();
            long rest = gap.getValue() - size;
            if (rest >= 0) {
                gaps.remove();
                if (rest > 0) {
                    gapSizeByOffset.put(offset + size, rest);
                }
                return offset;
            }
        }
        throw new IOException("the shared heap has no room for " + size + " bytes");
    }

    private void addGap(long offset, long size) {
        Long next = gapSizeByOffset.remove(offset + size);
        long merged = next == null ? size : size + next;
        Map.Entry<Long, Long> before = gapSizeByOffset.lowerEntry(offset);
        if (before != null && before.getKey() + before.getValue() == offset) {
            gapSizeByOffset.put(before.getKey(), before.getValue() + merged);
        } else {
            gapSizeByOffset.put(offset, merged);
        }
    }
}
