package io.p2pcomm.internal.message.staging;

import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The bounded memory that device data passes through: 42 MiB pinned, and 16 MiB on the device once IPC needs it.
 *
 * <p>The outgoing pool lies in the shared heap, so a peer on this host pins it too and uploads straight from it, with no
 * copy by either CPU. Incoming chunks are a ring of their own: an upload always ends, so receiving never waits for
 * sending.
 */
public final class DeviceStaging implements AutoCloseable {
    /** The size of each of the two {@link #workspace} runs. */
    public static final int WORKSPACE_BYTES = 1 << 20;

    private static final int OUTGOING_CHUNK_BYTES = 2 << 20;
    private static final int OUTGOING_BYTES = 16 * OUTGOING_CHUNK_BYTES;
    private static final int RELAY_CHUNK_BYTES = 4 << 20;
    private static final int RELAY_BYTES = 4 * RELAY_CHUNK_BYTES;
    private static final int INCOMING_CHUNKS = 8;
    private static final int INCOMING_BYTES = INCOMING_CHUNKS * Frame.MAX_PAYLOAD;

    private final Accelerator accelerator;
    private final Exports exports;
    private final @Nullable SharedHeap heap;
    private final Arena arena = Arena.ofShared();

    /** The incoming chunks, then the workspaces. */
    private final Memory own;

    private final Pending[] uploads = new Pending[INCOMING_CHUNKS];
    private int nextUpload;
    private @Nullable StagingPool outgoing;
    private @Nullable StagingPool relay;
    private long downloadedContent = Link.UNIQUE;
    private Memory downloaded = Memory.EMPTY;

    DeviceStaging(Accelerator accelerator, Exports exports, @Nullable SharedHeap heap) {
        this.accelerator = accelerator;
        this.exports = exports;
        this.heap = heap;
        this.own = Memory.of(arena.allocate(INCOMING_BYTES + 2L * WORKSPACE_BYTES, 4096));
        accelerator.pin(own);
        Arrays.fill(uploads, Pending.DONE);
    }

    /** One of two pinned runs for work that is waited for on the spot. */
    public Memory workspace(int index) {
        return own.slice(INCOMING_BYTES + (long) index * WORKSPACE_BYTES, WORKSPACE_BYTES);
    }

    /** Returns a small send's bytes on the heap. */
    Memory download(Memory source, long offset, long bytes, long content) {
        if (bytes == 0) {
            return Memory.EMPTY;
        }
        if (content == Link.UNIQUE || content != downloadedContent) {
            Memory pinned = workspace(0);
            accelerator.copy(source, offset, pinned, 0, bytes).await();
            downloaded = Memory.of(new byte[(int) bytes]);
            Memory.copy(pinned, 0, downloaded, 0, bytes);
            downloadedContent = content;
        }
        return downloaded;
    }

    /** Starts copying a frame's payload to a device, through the next incoming chunk, once {@code earlier} has ended. */
    Pending upload(Memory payload, long offset, Memory target, long targetOffset, long bytes, Pending earlier) {
        uploads[nextUpload].await();
        long chunk = (long) nextUpload * Frame.MAX_PAYLOAD;
        Memory.copy(payload, offset, own, chunk, bytes);
        earlier.await();
        Pending upload = accelerator.copy(own, chunk, target, targetOffset, bytes);
        uploads[nextUpload] = upload;
        nextUpload = (nextUpload + 1) % INCOMING_CHUNKS;
        return upload;
    }

    /** Pinned memory that sends are downloaded to. */
    StagingPool outgoing() {
        if (outgoing == null) {
            Memory memory = allocateShareable();
            accelerator.pin(memory);
            outgoing = new StagingPool(memory, OUTGOING_CHUNK_BYTES);
        }
        return outgoing;
    }

    private Memory allocateShareable() {
        if (heap != null) {
            try {
                return Memory.of(heap.allocate(OUTGOING_BYTES));
            } catch (IOException _) {
                // Private memory serves too, at the cost of a copy through the rings.
            }
        }
        return Memory.of(arena.allocate(OUTGOING_BYTES, 4096));
    }

    /** Device memory that peers can map, for sends from memory that they may not. */
    StagingPool relay() {
        if (relay == null) {
            DeviceMemory memory = accelerator.allocate(accelerator.device(), RELAY_BYTES);
            exports.allow(memory);
            relay = new StagingPool(Memory.of(memory), RELAY_CHUNK_BYTES);
        }
        return relay;
    }

    @Override
    public void close() {
        Arrays.stream(uploads).forEach(Pending::settle);
        accelerator.unpin(own);
        if (outgoing != null) {
            accelerator.unpin(outgoing.memory());
            SharedBlock block = outgoing.memory().shared();
            if (block != null && heap != null) {
                heap.free(block);
            }
        }
        DeviceMemory relayMemory = relay == null ? null : relay.memory().device();
        if (relayMemory != null) {
            exports.recall(relayMemory, relayMemory::release);
        }
        arena.close();
    }
}
