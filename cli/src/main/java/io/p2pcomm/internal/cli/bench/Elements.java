package io.p2pcomm.internal.cli.bench;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import java.lang.foreign.MemorySegment;
import java.util.function.LongToDoubleFunction;

/** Fills and checks buffers of any type on any device, with values that repeat after {@link #PERIOD} elements. */
final class Elements {
    /** A prime, so that data that is out of place by a block or a chunk does not look right. */
    static final int PERIOD = 1021;

    private static final int TILE = PERIOD * 128;

    private Elements() {}

    static void fill(CommBuffer buffer, LongToDoubleFunction values) {
        CommBuffer tile = tile(buffer, values);
        for (long at = 0; at < buffer.count(); at += TILE) {
            long length = Math.min(TILE, buffer.count() - at);
            tile.slice(0, length).copyTo(buffer.slice(at, length));
        }
    }

    /** Returns how many elements differ from the expected ones in any bit. */
    static long countWrong(CommBuffer buffer, LongToDoubleFunction expected) {
        CommBuffer tile = tile(buffer, expected);
        CommBuffer actual = emptyTile(buffer);
        int size = buffer.type().byteSize();
        long wrong = 0;
        for (long at = 0; at < buffer.count(); at += TILE) {
            long length = Math.min(TILE, buffer.count() - at);
            buffer.slice(at, length).copyTo(actual.slice(0, length));
            long end = length * size;
            for (long from = 0; from < end; wrong++) {
                long same = MemorySegment.mismatch(tile.segment(), from, end, actual.segment(), from, end);
                if (same < 0) {
                    break;
                }
                from += (same / size + 1) * size;
            }
        }
        return wrong;
    }

    private static CommBuffer emptyTile(CommBuffer buffer) {
        int bytes = (int) Math.min(TILE, buffer.count()) * buffer.type().byteSize();
        return CommBuffer.of(MemorySegment.ofArray(new byte[bytes]), buffer.type());
    }

    private static CommBuffer tile(CommBuffer buffer, LongToDoubleFunction values) {
        CommBuffer tile = emptyTile(buffer);
        for (int i = 0; i < Math.min(PERIOD, tile.count()); i++) {
            put(tile.segment(), tile.type(), i, values.applyAsDouble(i));
        }
        for (long at = PERIOD; at < tile.count(); at += PERIOD) {
            long length = Math.min(PERIOD, tile.count() - at);
            tile.slice(0, length).copyTo(tile.slice(at, length));
        }
        return tile;
    }

    private static void put(MemorySegment memory, DataType type, long index, double value) {
        switch (type) {
            case INT8, UINT8 -> memory.setAtIndex(JAVA_BYTE, index, (byte) (long) value);
            case INT16 -> memory.setAtIndex(JAVA_SHORT_UNALIGNED, index, (short) (long) value);
            case INT32, UINT32 -> memory.setAtIndex(JAVA_INT_UNALIGNED, index, (int) value);
            case INT64, UINT64 -> memory.setAtIndex(JAVA_LONG_UNALIGNED, index, (long) value);
            case FLOAT16 -> memory.setAtIndex(JAVA_SHORT_UNALIGNED, index, Float.floatToFloat16((float) value));
            case BFLOAT16 -> memory.setAtIndex(JAVA_SHORT_UNALIGNED, index, toBfloat16((float) value));
            case FLOAT32 -> memory.setAtIndex(JAVA_FLOAT_UNALIGNED, index, (float) value);
            case FLOAT64 -> memory.setAtIndex(JAVA_DOUBLE_UNALIGNED, index, value);
        }
    }

    /** Rounds a finite value to nearest even. */
    private static short toBfloat16(float value) {
        int bits = Float.floatToRawIntBits(value);
        return (short) ((bits + 0x7FFF + ((bits >>> 16) & 1)) >>> 16);
    }
}
