package io.p2pcomm;

import io.p2pcomm.internal.memory.Buffer;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;

/**
 * A typed run of host or device memory. The {@code of} methods wrap the caller's memory without copying it, and need no
 * closing; {@link P2PComm#allocate} gives the memory that moves fastest.
 *
 * <p>A buffer belongs to an operation until that is complete. Closing an allocated buffer, or the arena behind a wrapped
 * one, before then makes the operation fail.
 */
public sealed interface CommBuffer extends AutoCloseable permits Buffer {
    /** Wraps an array as {@link DataType#INT8}. */
    static CommBuffer of(byte[] array) {
        return of(MemorySegment.ofArray(array), DataType.INT8);
    }

    /** Wraps an array as {@link DataType#INT16}. */
    static CommBuffer of(short[] array) {
        return of(MemorySegment.ofArray(array), DataType.INT16);
    }

    /** Wraps an array as {@link DataType#INT32}. */
    static CommBuffer of(int[] array) {
        return of(MemorySegment.ofArray(array), DataType.INT32);
    }

    /** Wraps an array as {@link DataType#INT64}. */
    static CommBuffer of(long[] array) {
        return of(MemorySegment.ofArray(array), DataType.INT64);
    }

    /** Wraps an array as {@link DataType#FLOAT32}. */
    static CommBuffer of(float[] array) {
        return of(MemorySegment.ofArray(array), DataType.FLOAT32);
    }

    /** Wraps an array as {@link DataType#FLOAT64}. */
    static CommBuffer of(double[] array) {
        return of(MemorySegment.ofArray(array), DataType.FLOAT64);
    }

    /**
     * Wraps the bytes from the position to the limit, and leaves both alone. For types wider than a byte, the buffer's
     * order has to be {@link ByteOrder#nativeOrder()}.
     */
    static CommBuffer of(ByteBuffer bytes, DataType type) {
        if (type.byteSize() > 1 && !bytes.order().equals(ByteOrder.nativeOrder())) {
            throw new IllegalArgumentException("a " + bytes.order() + " ByteBuffer cannot hold " + type
                    + " elements; call order(ByteOrder.nativeOrder()) before filling it");
        }
        return of(MemorySegment.ofBuffer(bytes), type);
    }

    /** Wraps a segment on or off the heap. One from a confined arena serves only its owner's blocking calls. */
    static CommBuffer of(MemorySegment segment, DataType type) {
        return Buffer.ofCaller(segment, type);
    }

    /**
     * Returns buffers of one type and device as one buffer, end to end, for any operation. Nothing is copied, and closing it
     * frees nothing. It has no {@link #segment}. Make it once, and use it again and again.
     *
     * @throws IllegalArgumentException if there are none, or they overlap
     */
    static CommBuffer concat(List<? extends CommBuffer> buffers) {
        return Buffer.concat(buffers);
    }

    /** Returns the type of the elements. */
    DataType type();

    /** Returns the number of elements. */
    long count();

    /** Returns where the memory lives. */
    Device device();

    /** Returns a view of {@code count} elements from element {@code offset}. Closing the view frees nothing. */
    CommBuffer slice(long offset, long count);

    /** Copies to a buffer of the same type and count on any device. The copy is complete on return. */
    void copyTo(CommBuffer destination);

    /** As {@link #copyTo}, between any two float types, rounding to nearest even. The buffers must not overlap. */
    void convertTo(CommBuffer destination);

    /**
     * Returns the memory of a host buffer.
     *
     * @throws IllegalStateException if the buffer is on a GPU, a concatenation, or closed
     */
    MemorySegment segment();

    /** Ends the use of this buffer and its slices, and frees the memory if the library allocated it. */
    @Override
    void close();
}
