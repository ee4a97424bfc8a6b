package io.p2pcomm.internal.cuda.kernel;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.cuda.TestDriver;
import io.p2pcomm.internal.cuda.CudaProvider;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.reduce.HostReducer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Compares the kernels with the host's loops, bit for bit, over one allocation whose other bytes must not change. */
@ExtendWith(TestDriver.class)
class KernelsTest {
    /** Each operand's part of the allocation: on the stand-in, more than one stride of the grid. */
    private static final int REGION_BYTES = 40 << 10;

    private final HostReducer host = new HostReducer(NativeLoops.best());
    private Accelerator gpus;
    private DeviceMemory memory;

    @BeforeEach
    void open() {
        TestDriver.set("STANDIN_KERNELS", "1");
        gpus = new CudaProvider().open(0);
        memory = gpus.allocate(gpus.device(), 3 * REGION_BYTES);
        assertTrue(gpus.hasKernels(gpus.device()));
    }

    @AfterEach
    void close() {
        if (gpus != null) {
            memory.release();
            gpus.close();
        }
    }

    @Test
    void reachPast2To32Elements() {
        assumeTrue(TestDriver.REAL, "needs a real GPU with 5 GiB free: scripts/test-gpu");
        long count = (1L << 32) + 37;
        DeviceMemory large = gpus.allocate(gpus.device(), count);
        Memory all = Memory.of(large);
        long[] probes = {0, (1L << 31) + 1, (1L << 32) + 1, count - 1};
        for (long at : probes) {
            large.copy(Memory.of(new byte[] {21}), all.slice(at, 1));
        }
        gpus.reduce(BuiltInOp.SUM, Halvings.NONE, DataType.INT8, all, all, all).await();
        for (long at : probes) {
            byte[] sum = new byte[1];
            large.copy(all.slice(at, 1), Memory.of(sum));
            assertEquals(42, sum[0], "at " + at);
        }
        large.release();
    }

    @Test
    void aMisalignedOperandNeverReachesTheDevice() {
        Memory odd = Memory.of(memory).slice(2, 8);
        assertThrows(
                CommException.class, () -> gpus.reduce(BuiltInOp.SUM, Halvings.NONE, DataType.INT32, odd, odd, odd));
    }

    /** Every alignment of source and target, with lengths from none to several strides of the grid. */
    @Test
    void copiesMoveTheirOwnBytesAndNoOthers() {
        int[] lengths = {0, 1, 14, 15, 16, 17, 47, 100, 1000};
        byte[] operands = operands(DataType.INT8);
        Random random = new Random(1);
        try (Context context = new Context(0)) {
            Kernels kernels = new Kernels(context);
            Stream stream = Stream.create(context);
            for (int fromSkew = 0; fromSkew < 16; fromSkew++) {
                byte[] expected = upload(operands);
                List<Kernels.RawCopy> copies = new ArrayList<>();
                int to = REGION_BYTES + 32;
                for (int toSkew = 0; toSkew < 16; toSkew++) {
                    int from = 16 * random.nextInt(100) + fromSkew;
                    int length = toSkew == 4 ? 30_001 : lengths[random.nextInt(lengths.length)];
                    to = ((to + 16) & -16) + toSkew;
                    copies.add(new Kernels.RawCopy(memory.address() + from, memory.address() + to, length));
                    System.arraycopy(operands, from, expected, to, length);
                    to += length;
                }
                kernels.copy(stream, copies);
                stream.await();
                assertDeviceHolds(expected, DataType.INT8, "copies from " + fromSkew + " past an alignment");
            }
            stream.destroy();
            kernels.unload();
        }
    }

    @Test
    void agreeWithTheHost() {
        for (DataType type : DataType.values()) {
            int size = type.byteSize();
            int most = REGION_BYTES - 32;
            byte[] operands = operands(type);
            for (BuiltInOp op : BuiltInOp.values()) {
                if (op.accepts(type)) {
                    compare(op, type, operands, 0, REGION_BYTES, 2 * REGION_BYTES, most);
                    // In place, with a head and a tail; shorter than a head; and with no alignment in common.
                    compare(op, type, operands, size, REGION_BYTES + size, size, 4096 + 16);
                    compare(op, type, operands, size, REGION_BYTES + size, REGION_BYTES + size, size);
                    compare(op, type, operands, 0, REGION_BYTES, 2 * REGION_BYTES + size, 2100 * size);
                }
            }
            if (type.isFloatingPoint()) {
                for (float divisor : new float[] {1, Halvings.divisor(3), Halvings.divisor(1000)}) {
                    byte[] expected = upload(operands);
                    host.divide(type, Memory.of(expected), size, most, divisor);
                    gpus.divide(type, Memory.of(memory).slice(size, most), divisor)
                            .await();
                    assertDeviceHolds(expected, type, type + " / " + divisor);
                }
            }
        }
    }

    private void compare(BuiltInOp op, DataType type, byte[] operands, int left, int right, int into, int bytes) {
        byte[] expected = upload(operands);
        Memory onHost = Memory.of(expected);
        Memory device = Memory.of(memory);
        host.reduce(op, Halvings.of(5, 4), type, onHost, left, onHost, right, onHost, into, bytes);
        gpus.reduce(
                        op,
                        Halvings.of(5, 4),
                        type,
                        device.slice(left, bytes),
                        device.slice(right, bytes),
                        device.slice(into, bytes))
                .await();
        assertDeviceHolds(expected, type, op + " of " + bytes + " bytes of " + type + " into " + into);
    }

    private byte[] upload(byte[] operands) {
        memory.copy(Memory.of(operands), Memory.of(memory));
        return operands.clone();
    }

    private void assertDeviceHolds(byte[] expected, DataType type, String what) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment actual = arena.allocate(expected.length);
            memory.copy(Memory.of(memory), Memory.of(actual));
            int at = (int) actual.mismatch(MemorySegment.ofArray(expected));
            if (at >= 0) {
                int index = at / type.byteSize();
                long got = get(actual.toArray(JAVA_BYTE), type, index);
                fail("%s: element %d is %x, not %x".formatted(what, index, got, get(expected, type, index)));
            }
        }
    }

    /** Every pair of extreme values, then random bits. */
    private static byte[] operands(DataType type) {
        byte[] bytes = new byte[3 * REGION_BYTES];
        Random random = new Random(type.name().hashCode());
        random.nextBytes(bytes);
        int perRegion = REGION_BYTES / type.byteSize();
        long[] extremes = extremes(type);
        for (int i = 0; i < perRegion; i++) {
            if (i < extremes.length * extremes.length) {
                set(bytes, type, i, extremes[i / extremes.length]);
                set(bytes, type, perRegion + i, extremes[i % extremes.length]);
            } else if (i % 2 == 0) {
                // Random floats are mostly too far apart to round when added.
                set(
                        bytes,
                        type,
                        perRegion + i,
                        get(bytes, type, i) ^ (random.nextLong() >>> (68 - 8 * type.byteSize())));
            }
            if (isNan(type, get(bytes, type, i)) && isNan(type, get(bytes, type, perRegion + i))) {
                // Which of two different NaNs the host keeps is up to its JIT compiler.
                set(bytes, type, perRegion + i, get(bytes, type, i));
            }
        }
        return bytes;
    }

    static long[] extremes(DataType type) {
        long sign = 1L << (8 * type.byteSize() - 1);
        LongStream magnitudes = LongStream.of(0, 1, 2, 3, sign - 1);
        if (type.isFloatingPoint()) {
            long infinity = infinity(type);
            long leastNormal = Long.lowestOneBit(infinity);
            long one = (infinity >> 1) & infinity;
            magnitudes = LongStream.concat(
                    magnitudes,
                    LongStream.of(
                            leastNormal - 1,
                            leastNormal,
                            one - leastNormal,
                            one,
                            one + 1,
                            infinity - 1,
                            infinity,
                            infinity + 1,
                            infinity + leastNormal / 2));
        }
        return magnitudes.flatMap(bits -> LongStream.of(bits, bits | sign)).toArray();
    }

    static long infinity(DataType type) {
        return switch (type) {
            case FLOAT16 -> 0x7C00;
            case BFLOAT16 -> 0x7F80;
            case FLOAT32 -> 0x7F800000;
            default -> 0x7FF0000000000000L;
        };
    }

    static boolean isNan(DataType type, long bits) {
        return type.isFloatingPoint() && (bits & ((1L << (8 * type.byteSize() - 1)) - 1)) > infinity(type);
    }

    static long get(byte[] bytes, DataType type, int index) {
        long bits = 0;
        for (int i = 0; i < type.byteSize(); i++) {
            bits |= (bytes[index * type.byteSize() + i] & 0xFFL) << (8 * i);
        }
        return bits;
    }

    static void set(byte[] bytes, DataType type, int index, long bits) {
        for (int i = 0; i < type.byteSize(); i++) {
            bytes[index * type.byteSize() + i] = (byte) (bits >> (8 * i));
        }
    }
}
