package io.p2pcomm.internal.message.staging;

import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import org.jspecify.annotations.Nullable;

/**
 * Brings a short message from a device to the heap. It takes a pinned chunk only once it is polled, which is when its
 * frame is next in line, so a peer that does not read holds up no chunk.
 */
public final class Download {
    private final DeviceQueue queue;
    private final FrameCopies chunks;
    private final Memory source;
    private @Nullable Memory chunk;
    private Pending copy = Pending.DONE;
    private @Nullable Memory result;

    Download(DeviceQueue queue, FrameCopies chunks, Memory source) {
        this.queue = queue;
        this.chunks = chunks;
        this.source = source;
    }

    /** Returns the message, or null if it is not there yet. */
    public @Nullable Memory poll() {
        if (result == null && chunk == null) {
            start();
        }
        if (chunk != null && copy.isDone()) {
            result = Memory.of(chunk.toByteArray(0, source.bytes()));
            stop();
        }
        return result;
    }

    private void start() {
        Memory taken = chunks.takeChunk();
        if (taken != null) {
            try {
                copy = queue.copy(source, 0, taken, 0, source.bytes());
            } catch (RuntimeException | Error e) {
                chunks.giveBack(taken);
                throw e;
            }
            chunk = taken;
        }
    }

    /** Waits until the device no longer reads the message. Another send that shares this starts it anew. */
    public void stop() {
        if (chunk != null) {
            copy.settle();
            chunks.giveBack(chunk);
            chunk = null;
        }
    }
}
