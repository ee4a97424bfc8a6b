package io.p2pcomm.internal.trace;

import io.p2pcomm.internal.text.Text;
import java.io.Closeable;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes a rank's record. A call only leaves its entry in memory, and a thread of this class's takes it to the file, so that a
 * slow disk drops entries and never holds the job up. If a write fails, the record ends there.
 */
public final class TraceWriter {
    private static final Logger LOG = LoggerFactory.getLogger(TraceWriter.class);

    private static final int QUEUE_SLOTS = 1 << 16;
    private static final int BATCH_SLOTS = 1 << 10;
    private static final long FLUSH_NANOS = 50_000_000;

    /** How long the end of a job waits for a disk that does not answer. */
    private static final Duration PATIENCE = Duration.ofSeconds(2);

    private final Path path;
    private final TraceHeader header;
    private final LongSupplier clockOffset;
    private final Thread thread;
    private final long[] queue = new long[QUEUE_SLOTS * TraceFormat.SLOT_WORDS];
    private final AtomicLong added = new AtomicLong();
    private final AtomicLong taken = new AtomicLong();
    private final AtomicLong dropped = new AtomicLong();
    private final Queue<TraceEntry> pauses = new ConcurrentLinkedQueue<>();
    private volatile boolean closed;

    /** These belong to the thread. */
    private final ByteBuffer batch = ByteBuffer.allocate(BATCH_SLOTS * TraceFormat.SLOT_BYTES);

    private long written;

    /** The offset is what turns this rank's times into the job's. Nothing is written before {@link #start}. */
    public TraceWriter(Path folder, TraceHeader header, LongSupplier clockOffset) {
        this.path =
                folder.resolve("rank-" + header.rank() + "-" + Long.toHexString(header.jobId()) + TraceFormat.SUFFIX);
        this.header = header;
        this.clockOffset = clockOffset;
        this.thread = Thread.ofPlatform()
                .name("p2pcomm-trace-" + header.rank())
                .daemon()
                .unstarted(this::run);
    }

    public void start() {
        thread.start();
    }

    /** Takes the fields of a {@link TraceEntry}, from one thread at a time. It neither waits nor allocates. */
    public void add(long start, long end, long group, long sequence, long bytes, long waitedNanos, long details) {
        long index = added.getPlain();
        long queued = index - taken.getAcquire();
        if (queued == QUEUE_SLOTS) {
            dropped.incrementAndGet();
            return;
        }
        int at = (int) (index % QUEUE_SLOTS) * TraceFormat.SLOT_WORDS;
        queue[at] = start;
        queue[at + 1] = end;
        queue[at + 2] = group;
        queue[at + 3] = sequence;
        queue[at + 4] = bytes;
        queue[at + 5] = waitedNanos;
        queue[at + 6] = details;
        added.setRelease(index + 1);
        if (queued == QUEUE_SLOTS / 4) {
            LockSupport.unpark(thread);
        }
    }

    /** Writes what is left, and ends the record. Any thread may call, also again. */
    public void close() {
        closed = true;
        LockSupport.unpark(thread);
        try {
            if (thread.isAlive()) {
                thread.join(PATIENCE);
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        try {
            Files.createDirectories(path.toAbsolutePath().getParent());
            try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "rw")) {
                ByteBuffer start = ByteBuffer.allocate(TraceFormat.ENTRIES_AT)
                        .putLong(TraceFormat.MAGIC)
                        .putLong(TraceFormat.VERSION);
                start.put(TraceFormat.STATE_AT, state(false)).put(TraceFormat.HEADER_AT, header.encode());
                file.write(start.array());
                record(file);
            }
        } catch (IOException e) {
            LOG.warn("rank {} stops tracing, as it cannot write {}", header.rank(), Text.printable(path + ": " + e));
        }
    }

    private void record(RandomAccessFile file) throws IOException {
        boolean hasManagement = ModuleLayer.boot().findModule("jdk.management").isPresent();
        try (Closeable _ = hasManagement ? new CollectorPauses(pauses::add) : null) {
            for (boolean last = false; !last; ) {
                last = closed;
                writeQueued(file);
                file.seek(TraceFormat.STATE_AT);
                file.write(state(last));
                LockSupport.parkNanos(closed ? 0 : FLUSH_NANOS);
            }
        }
    }

    private void writeQueued(RandomAccessFile file) throws IOException {
        long end = added.getAcquire();
        for (long index = taken.getPlain(); index < end; index++) {
            if (append(file, queue, (int) (index % QUEUE_SLOTS) * TraceFormat.SLOT_WORDS)) {
                taken.setRelease(index + 1);
            }
        }
        taken.setRelease(end);
        for (TraceEntry pause = pauses.poll(); pause != null; pause = pauses.poll()) {
            append(file, new long[] {pause.start(), pause.end(), 0, 0, 0, 0, pause.details()}, 0);
        }
        writeBatch(file);
    }

    /** Returns whether that filled a batch. A batch also ends where the file's ring does. */
    private boolean append(RandomAccessFile file, long[] words, int at) throws IOException {
        putSlot(batch, words, at, written + batch.position() / TraceFormat.SLOT_BYTES);
        boolean full =
                !batch.hasRemaining() || (written + batch.position() / TraceFormat.SLOT_BYTES) % header.capacity() == 0;
        if (full) {
            writeBatch(file);
        }
        return full;
    }

    private void writeBatch(RandomAccessFile file) throws IOException {
        file.seek(TraceFormat.ENTRIES_AT + written % header.capacity() * TraceFormat.SLOT_BYTES);
        file.write(batch.array(), 0, batch.position());
        written += batch.position() / TraceFormat.SLOT_BYTES;
        batch.clear();
    }

    private byte[] state(boolean last) {
        ByteBuffer slot = ByteBuffer.allocate(TraceFormat.SLOT_BYTES);
        putSlot(slot, new long[] {written, dropped.get(), clockOffset.getAsLong(), last ? 1 : 0, 0, 0, 0}, 0, -1);
        return slot.array();
    }

    private static void putSlot(ByteBuffer into, long[] words, int at, long number) {
        for (int i = 0; i < TraceFormat.SLOT_WORDS - 1; i++) {
            into.putLong(words[at + i]);
        }
        into.putLong(TraceFormat.checksum(words, at, number));
    }
}
