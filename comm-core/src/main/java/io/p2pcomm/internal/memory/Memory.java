package io.p2pcomm.internal.memory;

import io.p2pcomm.Device;
import io.p2pcomm.internal.jit.NotInlined;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A run of bytes in a Java array, in native host memory or on a device.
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
    private final long address;
    private final long bytes;
    private final boolean mayBeFile;

    private Memory(
            @Nullable MemorySegment array,
            @Nullable DeviceMemory device,
            @Nullable SharedBlock shared,
            long address,
            long bytes,
            boolean mayBeFile) {
        this.array = array;
        this.device = device;
        this.shared = shared;
        this.address = address;
        this.bytes = bytes;
        this.mayBeFile = mayBeFile;
    }

    public static Memory of(MemorySegment segment) {
        return of(segment, segment.isMapped());
    }

    static Memory of(MemorySegment segment, boolean mayBeFile) {
        return new Memory(
                segment.isNative() ? null : segment, null, null, segment.address(), segment.byteSize(), mayBeFile);
    }

    public static Memory of(byte[] bytes) {
        return of(MemorySegment.ofArray(bytes));
    }

    public static Memory of(DeviceMemory device) {
        return new Memory(null, device, null, device.address(), device.bytes(), false);
    }

    public static Memory of(SharedBlock block) {
        return new Memory(null, null, block, block.address(), block.bytes(), false);
    }

    public static Memory ofAddress(long address, long bytes) {
        return new Memory(null, null, null, address, bytes, false);
    }

    public Memory slice(long offset, long length) {
        return new Memory(
                array == null ? null : array.asSlice(offset, length),
                device,
                shared,
                address + offset,
                length,
                mayBeFile);
    }

    /** The host or device address of the first byte; for a Java array, its offset in the array. */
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

    /** The device memory that these bytes are part of, if any. */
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
        return array == null && device == null;
    }

    /** Whether this may be a mapped file, whose pages go away if it is truncated. */
    public boolean mayBeFile() {
        return mayBeFile;
    }

    /** A view of part of this host memory. */
    public MemorySegment segment(long offset, long length) {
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

    public boolean overlaps(Memory other) {
        return Math.max(address, other.address) < Math.min(address + bytes, other.address + other.bytes)
                && sameSpace(other);
    }

    /** Copies from this host memory to a native address. */
    public void copyTo(long offset, long toAddress, long length) {
        if (array == null) {
            copyNative(address + offset, toAddress, length);
        } else {
            copyOut(array, offset, toAddress, length);
        }
    }

    /** Copies from a native address to this host memory. */
    public void copyFrom(long fromAddress, long offset, long length) {
        if (array == null) {
            copyNative(fromAddress, address + offset, length);
        } else {
            copyIn(fromAddress, array, offset, length);
        }
    }

    /** Copies between two runs of host memory. */
    public static void copy(Memory from, long fromOffset, Memory to, long toOffset, long length) {
        if (from.array == null) {
            to.copyFrom(from.address + fromOffset, toOffset, length);
        } else if (to.array == null) {
            copyOut(from.array, fromOffset, to.address + toOffset, length);
        } else {
            copyArrays(from.array, fromOffset, to.array, toOffset, length);
        }
    }

    // Each of these expands to much code, so it is a method that the JIT compiler can be told to compile once.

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
