package io.p2pcomm.internal.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.cuda.TestDriver;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.cuda.driver.Handles;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.device.AcceleratorProvider;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import java.lang.foreign.Arena;
import java.util.Arrays;
import java.util.Random;
import java.util.ServiceLoader;
import java.util.concurrent.atomic.AtomicBoolean;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@ExtendWith(TestDriver.class)
class AcceleratorTest {
    private static Accelerator open(int localRank) {
        return ServiceLoader.load(AcceleratorProvider.class)
                .findFirst()
                .orElseThrow()
                .open(localRank);
    }

    private static byte[] random(int length) {
        byte[] bytes = new byte[length];
        new Random(length).nextBytes(bytes);
        return bytes;
    }

    private static byte[] read(DeviceMemory memory) {
        byte[] bytes = new byte[(int) memory.bytes()];
        memory.copy(Memory.of(memory), Memory.of(bytes));
        return bytes;
    }

    @Test
    void localRanksTakeTheDevicesInTurn() {
        int devices = CudaDriver.start();
        try (Accelerator last = open(2 * devices - 1)) {
            assertEquals(Device.cuda(devices - 1), last.device());
            assertTrue(last.describe().matches("cuda:\\d+ \\(.+, CUDA \\d+\\.\\d+\\)"), last.describe());
            assertThrows(IllegalArgumentException.class, () -> last.allocate(Device.cuda(devices), 1));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void bytesTravelEveryWayAtOffsetsPast4GiB(boolean exceptions) {
        JCudaDriver.setExceptionsEnabled(exceptions);
        byte[] values = random(4096);
        long far = (4L << 30) + 3;
        try (Accelerator gpus = open(0);
                Arena arena = Arena.ofConfined()) {
            DeviceMemory large = gpus.allocate(gpus.device(), far + 8192);
            Memory device = Memory.of(large);
            Memory host = Memory.of(arena.allocate(8192, 4096));
            Memory.of(values).copyTo(0, host.address(), 4096);
            gpus.pin(host);

            poll(gpus.copy(host, 0, device, far, 4096));
            gpus.copy(device, far, device, far + 4096, 4096).await();
            poll(gpus.copy(device, far + 4096, host, 4096, 4096));

            assertArrayEquals(values, host.segment(4096, 4096).toArray(JAVA_BYTE));
            gpus.unpin(host);
            large.release();
        }
    }

    /** The rank sleeps for far less between its polls while this says so, as no end of a kernel wakes it. */
    @Test
    void aQueueTellsWhenAPollHasFoundTheDeviceBusy() {
        Accelerator gpus = open(0);
        try (DeviceQueue queue = new DeviceQueue(gpus, () -> {})) {
            AtomicBoolean ended = new AtomicBoolean();
            Pending kernel = queue.watch(new Pending() {
                @Override
                public boolean isDone() {
                    return ended.get();
                }

                @Override
                public void await() {}
            });
            assertFalse(queue.takeFoundBusy());
            assertFalse(kernel.isDone());
            assertTrue(queue.takeFoundBusy());
            ended.set(true);
            assertTrue(kernel.isDone());
            assertFalse(queue.takeFoundBusy());
        }
    }

    private static void poll(Pending work) {
        while (!work.isDone()) {
            Thread.onSpinWait();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void runningOutOfMemoryIsAnErrorThatLeavesTheDeviceUsable(boolean exceptions) {
        JCudaDriver.setExceptionsEnabled(exceptions);
        try (Accelerator gpus = open(0)) {
            var failure = assertThrows(CommException.class, () -> gpus.allocate(gpus.device(), 1L << 42));
            assertEquals(
                    "cannot allocate 4398046511104 bytes on cuda:0: CUDA_ERROR_OUT_OF_MEMORY", failure.getMessage());
            DeviceMemory small = gpus.allocate(gpus.device(), 1);
            assertEquals(2 << 20, CudaDriver.allocationAt(small.address()).bytes());
            small.release();
        }
    }

    @Test
    void theCallersContextStaysCurrent() {
        CUdevice device = new CUdevice();
        CUcontext own = new CUcontext();
        CUcontext current = new CUcontext();
        JCudaDriver.cuDeviceGet(device, 0);
        assertEquals(0, JCudaDriver.cuCtxCreate(own, 0, device));
        try (Accelerator gpus = open(0);
                Context primary = new Context(0)) {
            DeviceMemory memory = gpus.allocate(gpus.device(), 8);
            assertEquals(
                    primary.handle(), CudaDriver.allocationAt(memory.address()).context());
            memory.release();
            assertThrows(CommException.class, () -> gpus.allocate(gpus.device(), 1L << 42));
        }
        JCudaDriver.cuCtxGetCurrent(current);
        assertEquals(Handles.value(own), Handles.value(current));
        JCudaDriver.cuCtxDestroy(own);
    }

    @Test
    void memoryAndUnfinishedWorkOutliveTheAccelerator() {
        byte[] values = random(100);
        DeviceMemory memory;
        Pending copy;
        try (Accelerator gpus = open(0)) {
            memory = gpus.allocate(gpus.device(), 200);
            memory.copy(Memory.of(values), Memory.of(memory).slice(0, 100));
            copy = gpus.copy(Memory.of(memory), 0, Memory.of(memory), 100, 100);
        }
        assertTrue(copy.isDone());
        assertArrayEquals(values, Arrays.copyOfRange(read(memory), 100, 200));
        memory.release();
        memory.release();
    }

    @Test
    void aHandleFromThisProcessOpensAsThePointerItself() {
        byte[] values = random(1000);
        try (Accelerator owner = open(0);
                Accelerator reader = open(1)) {
            DeviceMemory memory = owner.allocate(owner.device(), 1000);
            DeviceMemory copy = reader.allocate(reader.device(), 1000);
            memory.copy(Memory.of(values), Memory.of(memory));
            byte[] handle = owner.export(memory);
            DeviceMemory opened = reader.open(handle, reader.device());

            reader.copy(Memory.of(opened), 0, Memory.of(copy), 0, 1000).await();
            opened.release();

            assertEquals(memory.address(), opened.address());
            assertArrayEquals(values, read(copy));
            assertArrayEquals(values, read(memory));
            assertTrue(handle.length <= Accelerator.MAX_HANDLE_BYTES);
            assertThrows(CommException.class, () -> reader.open(Arrays.copyOf(handle, 50), reader.device()));
            memory.release();
            copy.release();
        }
    }

    @Test
    void eventsAreReusedAndKindsOfCopyDoNotQueueBehindEachOther() {
        TestDriver.assumeStandIn("to count events and to hold work back");
        TestDriver.set("STANDIN_KERNELS", "0");
        try (Accelerator gpus = open(0);
                Arena arena = Arena.ofConfined()) {
            DeviceMemory memory = gpus.allocate(gpus.device(), 64);
            Memory device = Memory.of(memory);
            Memory host = Memory.of(arena.allocate(64));
            gpus.pin(host);
            int events = TestDriver.count("events");
            for (int i = 0; i < 100; i++) {
                Pending down = gpus.copy(device, 0, host, 0, 8);
                Pending up = gpus.copy(host, 8, device, 8, 8);
                gpus.copy(device, 16, device, 24, 8).await();
                assertFalse(up.isDone());
                up.await();
                assertFalse(down.isDone());
                down.await();
            }
            assertEquals(events + 3, TestDriver.count("events"));
            assertFalse(gpus.hasKernels(gpus.device()));
            gpus.unpin(host);
            memory.release();
        }
    }
}
