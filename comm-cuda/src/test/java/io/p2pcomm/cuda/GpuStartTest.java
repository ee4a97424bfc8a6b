package io.p2pcomm.cuda;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import io.p2pcomm.ReduceOp;
import java.nio.file.Path;
import java.util.Objects;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Which GPU a rank gets, when it takes it, and what it says if it cannot. */
@Tag("slow")
@ExtendWith(TestDriver.class)
class GpuStartTest {
    @TempDir
    Path folder;

    @Test
    void aCacheThatCannotBeWrittenDoesNotMatter() throws Exception {
        try (Job job = Job.of(folder, 2, "XDG_CACHE_HOME=/dev/null/cache", "wrappedFirst")) {
            job.assertEndsClean();
            assertEquals(1, job.linesWith(0, "paths: cuda:0"), job.output(0));
            assertArrayEquals(new String[0], job.temporaryFolder().toFile().list());
        }
    }

    @ParameterizedTest
    @CsvSource({
        "STANDIN_INIT=0, cuInit",
        "STANDIN_CONTEXT=0, cuDevicePrimaryCtxRetain",
        "STANDIN_GPUS=0 P2PCOMM_DEVICE=0, no CUDA device"
    })
    void aGpuThatDoesNotStartIsOneWarningWithTheCause(String settings, String cause) throws Exception {
        TestDriver.assumeStandIn("to break the GPU");
        try (Job job = Job.of(folder, 1, settings, "cpu")) {
            job.assertSucceeds();
            assertTrue(job.output(0).matches(".*WARN.*CPU-only mode: .*" + cause + ".*\n"), job.output(0));
        }
    }

    @Test
    void aPathThatWasAskedForFailsInitIfTheContextDoes() {
        TestDriver.assumeStandIn("to break the GPU");
        TestDriver.set("STANDIN_CONTEXT", "0");
        CommOptions staged = CommOptions.builder().cuda(CommOptions.Cuda.STAGED).build();
        assertFailsWith("P2PCOMM_CUDA=staged was asked for, but cuDevicePrimaryCtxRetain", staged);
    }

    @Test
    void aJobOnHostBuffersTakesNoContext() {
        TestDriver.assumeStandIn("to count contexts");
        int before = TestDriver.count("retains");
        LocalJob.run(2, LocalJob.Network.LOOPBACK, comm -> {
            try (CommBuffer values = comm.allocate(DataType.FLOAT32, 1 << 20, Device.CPU)) {
                comm.allreduce(values, values, ReduceOp.AVG);
            }
            assertEquals(before, TestDriver.count("retains"));
            comm.barrier();
            assertEquals(Device.cuda(comm.rank()), comm.device());
            assertTrue(TestDriver.count("retains") > before);
        });
    }

    @Test
    void aRankCanChooseItsGpu() throws Exception {
        TestDriver.assumeTwoGpus();
        try (Job job = Job.of(folder, 2, "STANDIN_GPUS=2 P2PCOMM_DEVICE=1", "wrappedFirst")) {
            job.assertEndsClean();
            assertEquals(1, job.linesWith(0, "paths: cuda:1"), job.output(0));
        }
    }

    @Test
    void choosingAGpuThatIsNotThereIsAnError() {
        assertFailsWith(
                "P2PCOMM_DEVICE asks for cuda:64, but this process sees",
                CommOptions.builder().device(Device.cuda(64)).build());
    }

    private static void assertFailsWith(String text, CommOptions options) {
        Throwable thrown =
                assertThrows(Throwable.class, () -> LocalJob.run(1, LocalJob.Network.LOOPBACK, options, _ -> {}));
        assertTrue(
                Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
                        .anyMatch(each -> String.valueOf(each.getMessage()).contains(text)),
                thrown.toString());
    }
}
