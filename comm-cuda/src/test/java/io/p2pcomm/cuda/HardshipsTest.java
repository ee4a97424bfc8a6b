package io.p2pcomm.cuda;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import jcuda.driver.CUstream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A job goes on where peers, memory or time on the GPU run out, and takes memory of any kind on any GPU. */
@Tag("slow")
@ExtendWith(TestDriver.class)
class HardshipsTest {
    private static final String FALLBACK = "using staging and not CUDA IPC";

    @TempDir
    Path folder;

    @Test
    void aPeerPastTheLimitIsStaged() throws Exception {
        TestDriver.assumeStandIn("to limit the peers");
        try (Job job = Job.of(folder, 3, "STANDIN_PEERS=1", "allPairs")) {
            job.assertEndsClean();
            assertEquals(1, job.linesWith(0, "shm ipc"), job.output(0));
            assertEquals(1, job.linesWith(0, "shm staged"), job.output(0));
            assertEquals(1, job.linesWith(0, FALLBACK), job.output(0));
        }
    }

    @Test
    void aRelayThatDoesNotOpenIsStagedAround() throws Exception {
        TestDriver.assumeStandIn("to break IPC");
        try (Job job = Job.of(folder, 2, "STANDIN_IPC=0", "wrappedFirst")) {
            job.assertEndsClean();
            assertEquals(1, job.linesWith(0, "shm staged"), job.output(0));
            assertTrue(job.linesWith(0, FALLBACK) + job.linesWith(1, FALLBACK) > 0, job.output(0));
        }
    }

    @Test
    void aFullDeviceNeedsNoRelayAndNoScratchSpace() throws Exception {
        TestDriver.assumeStandIn("to fill the device");
        try (Job job = Job.of(folder, 2, "STANDIN_MEMORY_MIB=32 STANDIN_KERNELS=1", "fullDevice")) {
            job.assertEndsClean();
            assertEquals(1, job.linesWith(1, FALLBACK), job.output(1));
            assertEquals(1, job.linesWith(1, "pass through the host"), job.output(1));
        }
    }

    @Test
    void aFullDeviceIsAnErrorWhereIpcWasAskedFor() throws Exception {
        TestDriver.assumeStandIn("to fill the device");
        try (Job job = Job.of(folder, 2, "STANDIN_MEMORY_MIB=32 P2PCOMM_CUDA=ipc", "fullDevice")) {
            assertNotEquals(0, job.exitCode(0));
            assertTrue(job.output(0).contains("P2PCOMM_CUDA=ipc was asked for, but there is no relay"), job.output(0));
        }
    }

    @ParameterizedTest
    @CsvSource({"shm, longKernel", "tcp, longKernel", "shm, abortBehindLongKernel", "tcp, abortBehindLongKernel"})
    void aLongKernelDoesNotGetItsRankGivenUp(String link, String step) throws Exception {
        String settings = "P2PCOMM_PEER_TIMEOUT=2s STANDIN_BLOCKING=1 P2PCOMM_TRANSPORT=" + link;
        try (Job job = Job.of(folder, 2, settings, step)) {
            job.assertEndsClean();
        }
    }

    @Test
    void closingRegisteredMemoryOutlastsAnInterrupt() throws Exception {
        TestDriver.assumeStandIn("to count mappings");
        try (Job job = Job.of(folder, 2, "", "interruptedClose")) {
            job.assertEndsClean();
        }
    }

    @Test
    void buffersMayBeOnAnyGpuBetweenProcesses() throws Exception {
        TestDriver.assumeTwoGpus();
        try (Job job = Job.of(folder, 2, "STANDIN_GPUS=2 STANDIN_KERNELS=1", "otherGpus,poolAndVirtualMemory")) {
            job.assertEndsClean();
            assertTrue(TestDriver.REAL || job.linesWith(0, "shm ipc") == 1, job.output(0));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"AUTO", "STAGED"})
    void buffersMayBeOnAnyGpuBetweenThreads(CommOptions.Cuda cuda) {
        TestDriver.assumeTwoGpus();
        LocalJob.run(
                2, LocalJob.Network.IN_MEMORY, CommOptions.builder().cuda(cuda).build(), comm -> {
                    Hardships.otherGpus(comm);
                    Hardships.poolAndVirtualMemory(comm, Device.cuda(comm.rank()), Device.cuda(1 - comm.rank()));
                });
    }

    @Test
    void aTensorMaySpanMappings() {
        LocalJob.run(
                2,
                LocalJob.Network.IN_MEMORY,
                comm -> Hardships.poolAndVirtualMemory(comm, comm.device(), comm.device()));
    }

    @Test
    void anOperatorThatThrowsFailsItsOwnGroupAlone() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            int count = 1 << 20;
            P2PComm failing = comm.split(0, 0);
            try (CommBuffer bad = comm.allocate(DataType.FLOAT32, count, comm.device());
                    CommBuffer good = comm.allocate(DataType.FLOAT32, count, comm.device())) {
                Request<Void> first = failing.allreduceAsync(bad, bad, ReduceOp.of("throws", (_, _, _, _) -> {
                    throw new ArithmeticException();
                }));
                comm.allreduce(good, good, ReduceOp.of("keeps", (_, _, _, _) -> {}));
                assertThrows(CommException.class, first::await);
                comm.barrier();
            }
        });
    }

    @Test
    void neitherSideOfACopyCanBeFreedUnderIt() {
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, comm -> {
            try (Application app = new Application(comm.device());
                    Arena arena = Arena.ofShared()) {
                CommBuffer device = comm.allocate(DataType.INT8, 8, comm.device());
                CommBuffer host = CommBuffer.of(arena.allocate(8), DataType.INT8);
                app.keepBusy(new CUstream(), Duration.ofSeconds(1));
                app.fillOnDefaultStream(CudaBuffers.pointer(device), 7, 8);
                Thread copier = Thread.ofPlatform().start(() -> device.copyTo(host));
                while (Arrays.stream(copier.getStackTrace()).noneMatch(HardshipsTest::waitsForStream)) {
                    assertTrue(copier.isAlive(), "the copy did not wait for its stream");
                }
                assertThrows(IllegalStateException.class, arena::close);
                device.close();
                assertEquals(7, host.segment().get(ValueLayout.JAVA_BYTE, 7));
                copier.join();
            }
        });
    }

    private static boolean waitsForStream(StackTraceElement frame) {
        return frame.getMethodName().equals("cuEventSynchronize");
    }
}
