package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.FLOAT32;
import static io.p2pcomm.DataType.INT8;
import static io.p2pcomm.cuda.Application.ok;
import static jcuda.driver.JCudaDriver.*;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Handles;
import java.lang.foreign.Arena;
import java.util.Arrays;
import java.util.Random;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@ExtendWith(TestDriver.class)
class CudaBuffersTest {
    private static final Device GPU = Device.cuda(0);
    private static final int SIZE = 4 << 20;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void copiesReachOnlyTheWrappedPartAndFollowTheStream(boolean exceptions) {
        setExceptionsEnabled(exceptions);
        try (Application app = new Application(GPU)) {
            CUdeviceptr memory = app.allocate(SIZE);
            byte[] values = new byte[(2 << 20) + 7];
            new Random(1).nextBytes(values);
            CommBuffer part = CudaBuffers.wrap(memory.withByteOffset(1001), INT8, values.length, app.stream);

            app.fill(memory, 9, SIZE);
            CommBuffer.of(values).copyTo(part);

            byte[] expected = new byte[SIZE];
            Arrays.fill(expected, (byte) 9);
            System.arraycopy(values, 0, expected, 1001, values.length);
            assertArrayEquals(expected, app.read(memory, SIZE));

            app.fill(memory.withByteOffset(1001), 3, 5);
            byte[] back = new byte[values.length];
            part.copyTo(CommBuffer.of(back));
            Arrays.fill(values, 0, 5, (byte) 3);
            assertArrayEquals(values, back);
        }
    }

    @Test
    void rawValuesNameTheSameMemoryAndStream() {
        try (Application app = new Application(GPU)) {
            CUdeviceptr memory = app.allocate(SIZE);
            long address = Handles.address(memory) + 8;
            CommBuffer buffer = CudaBuffers.wrap(address, INT8, 4, Handles.value(app.stream));
            app.fill(memory.withByteOffset(8), 5, 4);
            byte[] back = new byte[4];
            buffer.copyTo(CommBuffer.of(back));
            assertArrayEquals(new byte[] {5, 5, 5, 5}, back);
            assertEquals(GPU, buffer.device());
            assertEquals(address + 1, Handles.address(CudaBuffers.pointer(buffer.slice(1, 2))));
        }
    }

    @Test
    void aCopyBetweenGpusFollowsBothStreams() {
        TestDriver.assumeTwoGpus();
        try (Application first = new Application(GPU)) {
            CUdeviceptr source = first.allocate(SIZE);
            first.fill(source, 1, SIZE);
            try (Application second = new Application(Device.cuda(1))) {
                CUdeviceptr target = second.allocate(SIZE);
                second.fill(target, 2, SIZE);
                CommBuffer to = CudaBuffers.wrap(target, INT8, 2, second.stream);
                CudaBuffers.wrap(source, INT8, 2, first.stream).copyTo(to);
                assertEquals(Device.cuda(1), to.device());
                assertArrayEquals(new byte[] {1, 1, 2}, second.read(target, 3));

                CommBuffer crossed = CudaBuffers.wrap(target, INT8, 2, first.stream);
                var failure = assertThrows(CommException.class, () -> crossed.copyTo(CommBuffer.of(new byte[2])));
                assertTrue(failure.getMessage().contains("has to be on cuda:1"), failure.getMessage());
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void wrongPointersAreRefusedWithTheReason(boolean exceptions) {
        setExceptionsEnabled(exceptions);
        try (Application app = new Application(GPU);
                Arena arena = Arena.ofConfined()) {
            CUdeviceptr memory = app.allocate(SIZE);
            CUstream stream = app.stream;
            long host = arena.allocate(64).address();
            refused("is not device memory", () -> CudaBuffers.wrap(host, INT8, 1, 0));
            refused("is not device memory", () -> CudaBuffers.wrap(new CUdeviceptr(), INT8, 1, stream));
            refused("is not aligned", () -> CudaBuffers.wrap(memory.withByteOffset(2), FLOAT32, 1, stream));
            refused("has 8 bytes left", () -> CudaBuffers.wrap(memory.withByteOffset(SIZE - 8), FLOAT32, 3, stream));
            refused("-1 elements", () -> CudaBuffers.wrap(memory, INT8, -1, stream));
            refused("each thread", () -> CudaBuffers.wrap(memory, INT8, 1, CU_STREAM_PER_THREAD));
            refused("no device pointer", () -> CudaBuffers.pointer(CommBuffer.of(new int[1])));
            assertEquals(
                    2,
                    CudaBuffers.wrap(memory.withByteOffset(SIZE - 8), FLOAT32, 2, stream)
                            .count());
            app.freeLatest();
            refused("has been freed", () -> CudaBuffers.wrap(memory, INT8, 1, stream));
        }
    }

    @Test
    void anEmptyBufferMayBeginAtTheEndOfItsAllocation() {
        try (Application app = new Application(GPU)) {
            CommBuffer empty = CudaBuffers.wrap(app.allocate(SIZE).withByteOffset(SIZE), FLOAT32, 0, app.stream);
            assertEquals(0, empty.count());
            assertEquals(GPU, empty.device());
        }
    }

    @Test
    void aTensorInVirtualMemoryHasToBeMappedWithNoGap() {
        long place = VirtualMemory.MAPPING_BYTES;
        try (Application app = new Application(GPU);
                VirtualMemory memory = new VirtualMemory(GPU, 5, new int[] {0, 1, 3})) {
            CUdeviceptr start = memory.pointer();
            assertEquals(
                    2 * place,
                    CudaBuffers.wrap(start, INT8, 2 * place, app.stream).count());
            assertEquals(
                    place,
                    CudaBuffers.wrap(start.withByteOffset(3 * place), INT8, place, app.stream)
                            .count());
            refused("has " + 2 * place + " bytes left", () -> CudaBuffers.wrap(start, INT8, 4 * place, app.stream));
            refused("has " + 2 * place + " bytes left", () -> CudaBuffers.wrap(start, INT8, 2 * place + 1, app.stream));
            refused(
                    "is not device memory",
                    () -> CudaBuffers.wrap(start.withByteOffset(2 * place), INT8, 1, app.stream));
        }
    }

    @Test
    void memoryOfAnotherContextIsRefused() {
        CUdevice device = new CUdevice();
        CUcontext own = new CUcontext();
        CUdeviceptr memory = new CUdeviceptr();
        ok(cuDeviceGet(device, 0));
        ok(cuCtxCreate(own, 0, device));
        ok(cuMemAlloc(memory, 64));
        refused("cuDevicePrimaryCtxRetain", () -> CudaBuffers.wrap(memory, INT8, 1, new CUstream()));
        ok(cuMemFree(memory));
        ok(cuCtxDestroy(own));
    }

    private static void refused(String reason, Executable call) {
        String message = assertThrows(IllegalArgumentException.class, call).getMessage();
        assertTrue(message.contains(reason), message);
    }
}
