package io.p2pcomm.internal.message.staging;

import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.transport.Link;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Copies the payloads of single frames to and from devices, through a few pinned chunks. Nothing here waits: a payload
 * that finds no chunk free is kept on the heap, and the sender's credit bounds how much that can be.
 */
final class FrameCopies {
    private final DeviceQueue queue;
    private final StagingPool chunks;

    /** Uploads that hold a chunk, oldest first. */
    private final ArrayDeque<Upload> running = new ArrayDeque<>();

    private final ArrayDeque<Upload> waiting = new ArrayDeque<>();

    private long latestContent = Link.UNIQUE;
    private @Nullable Download latest;

    FrameCopies(DeviceQueue queue, StagingPool chunks) {
        this.queue = queue;
        this.chunks = chunks;
    }

    /** Sends with the same content, as {@link Link#write} has it, share one download. */
    Download download(Memory source, long content) {
        if (latest == null || content == Link.UNIQUE || content != latestContent) {
            latest = new Download(queue, this, source);
            latestContent = content;
        }
        return latest;
    }

    /** See {@link Devices#upload}. */
    Pending upload(Memory payload, Function<Memory, Pending> take) {
        Upload upload = new Upload(take);
        Memory chunk = takeChunk();
        if (chunk == null) {
            upload.bytes = Memory.of(payload.toByteArray(0, payload.bytes()));
            waiting.add(upload);
        } else {
            upload.start(payload, chunk);
        }
        return upload;
    }

    /** Returns null if all are in use, or promised to uploads that wait. */
    @Nullable
    Memory takeChunk() {
        if (!chunks.hasFree() || !waiting.isEmpty()) {
            advance();
        }
        return waiting.isEmpty() ? chunks.take() : null;
    }

    void giveBack(Memory chunk) {
        chunks.giveBack(chunk);
    }

    private void advance() {
        while (!running.isEmpty() && running.element().copy.isDone()) {
            running.element().end();
        }
        while (!waiting.isEmpty() && (chunks.hasFree() || waiting.element().ended)) {
            Upload upload = waiting.remove();
            if (!upload.ended) {
                upload.start(upload.bytes, Objects.requireNonNull(chunks.take()));
            }
        }
    }

    private final class Upload implements Pending {
        private final Function<Memory, Pending> take;

        /** The payload: on the heap while the upload waits, and in a chunk while it runs. */
        private Memory bytes = Memory.EMPTY;

        private Pending copy = DONE;
        private boolean ended;

        Upload(Function<Memory, Pending> take) {
            this.take = take;
        }

        void start(Memory payload, Memory chunk) {
            try {
                Memory.copy(payload, 0, chunk, 0, payload.bytes());
                copy = take.apply(chunk.slice(0, payload.bytes()));
            } catch (RuntimeException | Error e) {
                chunks.giveBack(chunk);
                throw e;
            }
            bytes = chunk;
            running.add(this);
        }

        @Override
        public boolean isDone() {
            if (!ended) {
                advance();
            }
            return ended;
        }

        @Override
        public void settle() {
            copy.settle();
            end();
        }

        void end() {
            ended = true;
            if (running.remove(this)) {
                chunks.giveBack(bytes);
            }
            bytes = Memory.EMPTY;
        }

        @Override
        public void await() {
            while (!isDone()) {
                Thread.onSpinWait();
            }
        }
    }
}
