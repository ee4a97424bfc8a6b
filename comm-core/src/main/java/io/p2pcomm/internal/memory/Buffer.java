package io.p2pcomm.internal.memory;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.os.FreeMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The one implementation of {@link CommBuffer}. */
public final class Buffer implements CommBuffer {
    private final Memory memory;
    private final DataType type;
    private final long count;

    /** The host memory as the caller sees it. For device memory it only carries the scope that ends at close. */
    private final MemorySegment segment;

    /** These two are the segment's, kept here because every call asks. A Java array has no scope that could end. */
    private final MemorySegment.@Nullable Scope scope;

    private final boolean readOnly;

    /** What closing it does with memory that the library allocated. Null for other memory, and once that is done. */
    private @Nullable Runnable release;

    private final @Nullable Buffer whole;

    /** For a concatenation and its slices, the buffers that hold its elements. Null for any other. */
    private final @Nullable BufferParts parts;

    private boolean closed;

    /** How many threads are having a device copy this buffer or its slices. Guarded by this object's monitor. */
    private int deviceCopies;

    /** The last arena guard that began to watch this buffer. A racy cache: a stale value costs one look-up. */
    private @Nullable Object watcher;

    private Buffer(
            Memory memory, DataType type, MemorySegment segment, @Nullable Runnable release, @Nullable Buffer whole) {
        this(memory, type, segment, release, whole, null);
    }

    private Buffer(
            Memory memory,
            DataType type,
            MemorySegment segment,
            @Nullable Runnable release,
            @Nullable Buffer whole,
            @Nullable BufferParts parts) {
        this.parts = parts;
        this.memory = memory;
        this.type = type;
        this.count = memory.bytes() >> Integer.numberOfTrailingZeros(type.byteSize());
        this.segment = segment;
        this.scope = segment.isNative() ? segment.scope() : null;
        this.readOnly = segment.isReadOnly();
        this.release = release;
        this.whole = whole;
    }

    /** Wraps the library's own host memory. */
    public static Buffer wrap(MemorySegment segment, DataType type) {
        return new Buffer(Memory.of(segment), type, segment, null, null);
    }

    /** Wraps host memory that stays the caller's. */
    public static Buffer ofCaller(MemorySegment segment, DataType type) {
        if ((segment.byteSize() & (type.byteSize() - 1)) != 0) {
            throw new IllegalArgumentException(
                    segment.byteSize() + " bytes are not a whole number of " + type + " elements");
        }
        return new Buffer(Memory.ofCaller(segment), type, segment, null, null);
    }

    /** Wraps device memory that stays the caller's. */
    public static Buffer wrap(DeviceMemory device, DataType type) {
        return new Buffer(Memory.of(device), type, MemorySegment.NULL, null, null);
    }

    /** See {@link CommBuffer#concat}. */
    public static Buffer concat(List<? extends CommBuffer> buffers) {
        if (buffers.isEmpty()) {
            throw new IllegalArgumentException("there are no buffers to concatenate");
        }
        CommBuffer first = buffers.getFirst();
        List<Buffer> parts = new ArrayList<>();
        for (CommBuffer each : buffers) {
            if (!(each instanceof Buffer buffer)
                    || buffer.type != first.type()
                    || !buffer.device().equals(first.device())) {
                throw new IllegalArgumentException(
                        "cannot concatenate " + first + " and " + each + ": type and device must be equal");
            }
            buffer.requireOpen("concatenated");
            parts.addAll(buffer.contiguousParts());
        }
        Memory memory = parts.isEmpty()
                ? ((Buffer) first).memory
                : Memory.concat(parts.stream().map(Buffer::memory).toList());
        return new Buffer(memory, first.type(), MemorySegment.NULL, null, null, new BufferParts(parts));
    }

    /** See {@link #parts}. The array must not be changed. */
    public Buffer @Nullable [] parts() {
        return parts == null ? null : parts.buffers;
    }

    /** Its elements in order, as buffers that are neither concatenations nor empty. */
    List<Buffer> contiguousParts() {
        if (parts == null) {
            return count == 0 ? List.of() : List.of(this);
        }
        return List.of(parts.buffers);
    }

    /** Allocates ordinary host memory. */
    @SuppressWarnings("MustBeClosedChecker") // Closed with the buffer.
    public static Buffer allocate(DataType type, long bytes) {
        String shortage = FreeMemory.shortage(bytes).orElse(null);
        if (shortage != null) {
            throw new OutOfMemoryError("cannot allocate " + bytes + " bytes: " + shortage);
        }
        Arena arena = Arena.ofShared();
        MemorySegment segment = arena.allocate(bytes, 64);
        return new Buffer(Memory.of(segment), type, segment, closing(arena), null);
    }

    /** Makes a buffer of native or device memory that runs {@code release} when it is closed and no longer in use. */
    @SuppressWarnings({"restricted", "MustBeClosedChecker"}) // The arena is closed with the buffer.
    public static Buffer owning(Memory memory, DataType type, Runnable release) {
        Arena arena = Arena.ofShared();
        MemorySegment segment =
                MemorySegment.ofAddress(memory.address()).reinterpret(memory.bytes(), arena, _ -> release.run());
        return new Buffer(memory, type, segment, closing(arena), null);
    }

    /** The arena's own cleanup may fail a call, which then closes this buffer again. */
    private static Runnable closing(Arena arena) {
        return () -> {
            if (arena.scope().isAlive()) {
                arena.close();
            }
        };
    }

    /** Returns the start of this host buffer as one of its own, whose closing only runs {@code onClose}. */
    public Buffer lend(DataType lentType, long bytes, Runnable onClose) {
        return new Buffer(memory.slice(0, bytes), lentType, segment.asSlice(0, bytes), onClose, null);
    }

    /** Returns the size in bytes of {@code count} elements, or explains why there can be no such buffer. */
    public static long byteSize(DataType type, long count) {
        if (count < 0 || count > Long.MAX_VALUE / 16) {
            throw new IllegalArgumentException("a buffer cannot have " + count + " elements");
        }
        return count * type.byteSize();
    }

    public Memory memory() {
        return memory;
    }

    /** Its scope ends before the memory is freed. */
    public MemorySegment lifetime() {
        return segment;
    }

    /** Whether that scope has yet to end. */
    public boolean isAlive() {
        return scope == null || scope.isAlive();
    }

    public @Nullable Object watcher() {
        return watcher;
    }

    public void watcher(Object guard) {
        watcher = guard;
    }

    public void requireOpen(String name) {
        requireItselfOpen(name);
        for (int i = 0; parts != null && i < parts.buffers.length; i++) {
            parts.buffers[i].requireItselfOpen(name);
        }
    }

    private void requireItselfOpen(String name) {
        if (isClosed() || !isAlive()) {
            throw new IllegalArgumentException("the " + name + " buffer is closed");
        }
    }

    public void requireWritable(String name) {
        requireItselfOpen(name);
        for (int i = 0; parts != null && i < parts.buffers.length; i++) {
            parts.buffers[i].requireWritable(name);
        }
        if (readOnly) {
            throw new IllegalArgumentException("the " + name + " buffer is read-only");
        }
    }

    /** Whether it is known not to be confined to another thread. */
    public boolean isAccessible() {
        return parts == null && segment.isAccessibleBy(Thread.currentThread());
    }

    private boolean isClosed() {
        return closed || (whole != null && whole.closed);
    }

    @Override
    public DataType type() {
        return type;
    }

    @Override
    public long count() {
        return count;
    }

    @Override
    public Device device() {
        return memory.location();
    }

    @Override
    public Buffer slice(long offset, long length) {
        requireItselfOpen("sliced");
        if (offset < 0 || length < 0 || length > count - offset) {
            throw new IllegalArgumentException(
                    "a slice of " + length + " elements at " + offset + " does not fit in a buffer of " + count);
        }
        long start = offset * type.byteSize();
        long bytes = length * type.byteSize();
        MemorySegment part = memory.isDevice() || parts != null ? segment : segment.asSlice(start, bytes);
        BufferParts covered = parts == null ? null : parts.slice(offset, length);
        return new Buffer(
                memory.slice(start, bytes), type, part, null, Objects.requireNonNullElse(whole, this), covered);
    }

    @Override
    public void copyTo(CommBuffer destination) {
        BufferCopy.copy(this, (Buffer) destination, true);
    }

    @Override
    public void convertTo(CommBuffer destination) {
        BufferCopy.convert(this, (Buffer) destination);
    }

    /** As {@link #copyTo}, without waiting for the buffers' streams. */
    public void copyAtOnce(Buffer to) {
        BufferCopy.copy(this, to, false);
    }

    /** Keeps {@link #close} from freeing the memory until {@link #endCopy}. */
    void beginCopy(String name) {
        Buffer root = Objects.requireNonNullElse(whole, this);
        synchronized (root) {
            requireOpen(name);
            root.deviceCopies++;
        }
    }

    void endCopy() {
        Buffer root = Objects.requireNonNullElse(whole, this);
        synchronized (root) {
            root.deviceCopies--;
            root.notifyAll();
        }
    }

    @Override
    public MemorySegment segment() {
        if (parts != null) {
            throw new IllegalStateException("a concatenation has no segment; use those of its parts, or copyTo");
        }
        if (memory.isDevice()) {
            throw new IllegalStateException("a buffer on " + device() + " has no segment; copy it to the host first");
        }
        if (isClosed()) {
            throw new IllegalStateException("the buffer is closed");
        }
        return segment;
    }

    @Override
    public synchronized void close() {
        if (deviceCopies > 0) {
            closed = true;
            awaitDeviceCopies();
        }
        if (release != null) {
            release.run();
            release = null;
        }
        closed = true;
    }

    /** An interrupt does not end the wait, since the memory is freed next. */
    private void awaitDeviceCopies() {
        boolean interrupted = false;
        while (deviceCopies > 0) {
            try {
                wait();
            } catch (InterruptedException _) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    @Override
    public String toString() {
        return count + " " + type + " on " + device()
                + (parts == null ? "" : ", of a concatenation of " + parts.buffers.length);
    }
}
