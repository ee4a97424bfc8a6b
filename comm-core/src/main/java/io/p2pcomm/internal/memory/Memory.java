package io.p2pcomm.internal.memory;

import io.p2pcomm.Device;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A run of bytes in a Java array, in native host memory or on a device; or several such runs, end to end. A concatenation
 * has no address of its own, so whatever needs one takes it {@link #run} by run.
 *
 * <p>Native memory is reached by its raw address, from any thread and with no check that it is still there. Whoever
 * uses a {@code Memory} sees to its lifetime; for callers' buffers the engine's arena guard does.
 */
public final class Memory {
    /** {@link #ANYWHERE} as a segment. */
    @SuppressWarnings("restricted")
    public static final MemorySegment NATIVE = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    /** The whole address space, so that offsets into it are addresses. */
    public static final Memory ANYWHERE = ofAddress(0, Long.MAX_VALUE);

    public static final Memory EMPTY = ofAddress(0, 0);

    private final @Nullable MemorySegment array;
    private final @Nullable DeviceMemory device;
    private final @Nullable SharedBlock shared;
    private final @Nullable Concatenation parts;
    private final long address;
    private final long bytes;
    private final Backing backing;

    private Memory(
            @Nullable MemorySegment array,
            @Nullable DeviceMemory device,
            @Nullable SharedBlock shared,
            @Nullable Concatenation parts,
            long address,
            long bytes,
            Backing backing) {
        this.array = array;
        this.device = device;
        this.shared = shared;
        this.parts = parts;
        this.address = address;
        this.bytes = bytes;
        this.backing = backing;
    }

    public static Memory of(MemorySegment segment) {
        return of(segment, segment.isMapped() ? Backing.FILE : Backing.ORDINARY);
    }

    /** A caller's native memory may be a view of a file without saying so. */
    static Memory ofCaller(MemorySegment segment) {
        return segment.isNative() && !segment.isMapped()
                ? of(segment, Backing.unknown(segment.address(), segment.byteSize()))
                : of(segment);
    }

    private static Memory of(MemorySegment segment, Backing backing) {
        return new Memory(
                segment.isNative() ? null : segment, null, null, null, segment.address(), segment.byteSize(), backing);
    }

    public static Memory of(byte[] bytes) {
        return of(MemorySegment.ofArray(bytes));
    }

    public static Memory of(DeviceMemory device) {
        return new Memory(null, device, null, null, device.address(), device.bytes(), Backing.ORDINARY);
    }

    public static Memory of(SharedBlock block) {
        return new Memory(null, null, block, null, block.address(), block.bytes(), Backing.ORDINARY);
    }

    public static Memory ofAddress(long address, long bytes) {
        return new Memory(null, null, null, null, address, bytes, Backing.ORDINARY);
    }

    /** Joins runs on one device, none of them empty or a concatenation. */
    static Memory concat(List<Memory> runs) {
        Concatenation parts = new Concatenation(runs);
        return new Memory(
                null, runs.isEmpty() ? null : runs.getFirst().device, null, parts, 0, parts.bytes(), Backing.FILE);
    }

    public boolean isConcatenation() {
        return parts != null;
    }

    /** The contiguous bytes from an offset: as many as are wanted, or fewer where a part of a concatenation ends. */
    public Memory run(long offset, long wanted) {
        return parts == null ? slice(offset, wanted) : parts.run(address + offset, wanted);
    }

    /** How many of the wanted bytes are contiguous in each of three memories. */
    public static long sharedRun(Memory a, long aAt, Memory b, long bAt, Memory c, long cAt, long wanted) {
        return c.runBytes(cAt, b.runBytes(bAt, a.runBytes(aAt, wanted)));
    }

    long runBytes(long offset, long wanted) {
        return parts == null ? wanted : Math.min(wanted, parts.runBytes(address + offset));
    }

    public Memory slice(long offset, long length) {
        return new Memory(
                array == null ? null : array.asSlice(offset, length),
                device,
                shared,
                parts,
                address + offset,
                length,
                backing);
    }

    /** The host or device address of the first byte; for a Java array, its offset in the array, and likewise for a concatenation. */
    public long address() {
        return address;
    }

    public long bytes() {
        return bytes;
    }

    /** These bytes as a heap segment, if they lie in a Java array. */
    public @Nullable MemorySegment array() {
        return array;
    }

    /** The device memory that these bytes are part of, if any; for a concatenation, that of some part. */
    public @Nullable DeviceMemory device() {
        return device;
    }

    /** Where these bytes live. */
    public Device location() {
        return device == null ? Device.CPU : device.device();
    }

    /** The block of shareable host memory that these bytes are part of, if any. */
    public @Nullable SharedBlock shared() {
        return shared;
    }

    public boolean isDevice() {
        return device != null;
    }

    /** Whether this is host memory with a fixed address. */
    public boolean isNative() {
        return array == null && device == null && parts == null;
    }

    /** Whether native code has to be kept from this many of its bytes: see {@link Backing}. A concatenation may hold a file. */
    boolean mayBeFile(long length) {
        return backing.mayBeFile(length);
    }

    /**
     * Whether a GPU's driver may be given this memory. It cannot reach a Java array or a concatenation on the host, and it would crash the
     * JVM on a mapped file that has been cut short, where Java's own copy throws.
     */
    public boolean suitsDriver() {
        return suitsDriver(bytes);
    }

    /** The same, for a use of only so many of its bytes. */
    public boolean suitsDriver(long length) {
        return isDevice() || (isNative() && !mayBeFile(length));
    }

    /** A view of part of this host memory. */
    public MemorySegment segment(long offset, long length) {
        if (parts != null) {
            throw new IllegalStateException("a concatenation is no one segment");
        }
        return array != null ? array.asSlice(offset, length) : NATIVE.asSlice(address + offset, length);
    }

    /** Whether two runs whose addresses overlap are the same memory. */
    private boolean sameSpace(Memory other) {
        if (array == null || other.array == null) {
            return array == null && other.array == null && isDevice() == other.isDevice();
        }
        // The JDK compares the arrays, which a read-only segment does not give away.
        return array.asOverlappingSlice(other.array).isPresent();
    }

    /** Whether these are the bytes of another memory from an offset on, in the same order. */
    public boolean liesAt(Memory other, long offset) {
        if (Objects.equals(parts, other.parts)) {
            return address == other.address + offset && (parts != null || sameSpace(other));
        }
        long done = 0;
        while (done < bytes) {
            long length = other.runBytes(offset + done, runBytes(done, bytes - done));
            if (!run(done, length).liesAt(other.run(offset + done, length), 0)) {
                return false;
            }
            done += length;
        }
        return true;
    }

    /** Whether the first byte of one of another memory's runs is among these bytes. */
    private boolean hasRunStartOf(Memory other) {
        Memory first = other.run(0, other.bytes);
        long done = 0;
        while (done < bytes) {
            Memory run = run(done, bytes - done);
            if (run.overlaps(first)
                    || (other.parts != null
                            && other.parts.anyBeginsIn(run, other.address, other.address + other.bytes))) {
                return true;
            }
            done += run.bytes;
        }
        return false;
    }

    public boolean overlaps(Memory other) {
        if (!Objects.equals(parts, other.parts)) {
            // Of two runs that overlap, one begins in the other.
            return bytes > 0
                    && other.bytes > 0
                    && ((parts != null && hasRunStartOf(other)) || (other.parts != null && other.hasRunStartOf(this)));
        }
        return Math.max(address, other.address) < Math.min(address + bytes, other.address + other.bytes)
                && (parts != null || sameSpace(other));
    }

    /** Reads eight bytes of host memory that is no concatenation. */
    public long getWord(long offset) {
        if (array != null) {
            return array.get(ValueLayout.JAVA_LONG_UNALIGNED, offset);
        }
        return backing == Backing.ORDINARY
                ? NATIVE.get(ValueLayout.JAVA_LONG_UNALIGNED, address + offset)
                : readWord(address + offset);
    }

    @NotInlined
    private static long readWord(long at) {
        return NATIVE.get(ValueLayout.JAVA_LONG_UNALIGNED, at);
    }

    public void putWord(long offset, long word) {
        if (array == null) {
            NATIVE.set(ValueLayout.JAVA_LONG_UNALIGNED, address + offset, word);
        } else {
            array.set(ValueLayout.JAVA_LONG_UNALIGNED, offset, word);
        }
    }

    /** Copies from this host memory to a native address. */
    public void copyTo(long offset, long toAddress, long length) {
        if (parts != null) {
            copyRuns(this, offset, ANYWHERE, toAddress, length);
        } else if (length == Long.BYTES) {
            NATIVE.set(ValueLayout.JAVA_LONG_UNALIGNED, toAddress, getWord(offset));
        } else if (array == null) {
            copyNative(address + offset, toAddress, length);
        } else {
            copyOut(array, offset, toAddress, length);
        }
    }

    /** Copies part of this host memory to a new array. */
    public byte[] toByteArray(long offset, long length) {
        byte[] copy = new byte[Math.toIntExact(length)];
        copy(this, offset, of(copy), 0, length);
        return copy;
    }

    /** Copies from a native address to this host memory. */
    public void copyFrom(long fromAddress, long offset, long length) {
        if (parts != null) {
            copyRuns(ANYWHERE, fromAddress, this, offset, length);
        } else if (length == Long.BYTES) {
            putWord(offset, NATIVE.get(ValueLayout.JAVA_LONG_UNALIGNED, fromAddress));
        } else if (array == null) {
            copyNative(fromAddress, address + offset, length);
        } else {
            copyIn(fromAddress, array, offset, length);
        }
    }

    /** Copies between two runs of host memory. */
    public static void copy(Memory from, long fromOffset, Memory to, long toOffset, long length) {
        if (from.parts != null || to.parts != null) {
            copyRuns(from, fromOffset, to, toOffset, length);
        } else if (length == Long.BYTES) {
            to.putWord(toOffset, from.getWord(fromOffset));
        } else if (from.array == null) {
            to.copyFrom(from.address + fromOffset, toOffset, length);
        } else if (to.array == null) {
            copyOut(from.array, fromOffset, to.address + toOffset, length);
        } else {
            copyArrays(from.array, fromOffset, to.array, toOffset, length);
        }
    }

    @NotInlined
    private static void copyRuns(Memory from, long fromOffset, Memory to, long toOffset, long length) {
        long done = 0;
        while (done < length) {
            Memory source = from.run(fromOffset + done, to.runBytes(toOffset + done, length - done));
            copy(source, 0, to.run(toOffset + done, source.bytes), 0, source.bytes);
            done += source.bytes;
        }
    }

    @NotInlined
    private static void copyNative(long from, long to, long length) {
        MemorySegment.copy(NATIVE, from, NATIVE, to, length);
    }

    @NotInlined
    private static void copyOut(MemorySegment from, long offset, long to, long length) {
        MemorySegment.copy(from, offset, NATIVE, to, length);
    }

    @NotInlined
    private static void copyIn(long from, MemorySegment to, long offset, long length) {
        MemorySegment.copy(NATIVE, from, to, offset, length);
    }

    @NotInlined
    private static void copyArrays(MemorySegment from, long fromOffset, MemorySegment to, long toOffset, long length) {
        MemorySegment.copy(from, fromOffset, to, toOffset, length);
    }
}
