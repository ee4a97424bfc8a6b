package io.p2pcomm.cuda;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The device paths between real processes. */
@ExtendWith(TestDriver.class)
@Tag("slow")
class ProcessesTest {
    @TempDir
    Path folder;

    @Test
    void ipcOnASharedGpu() throws Exception {
        try (Job job = Job.of(folder, 2, "P2PCOMM_CUDA=ipc CUDA_VISIBLE_DEVICES=" + firstGpu(), "mappings,exchanges")) {
            assertClean(job, "cuda:0 shm ipc");
            try (var temporary = Files.list(job.temporaryFolder())) {
                assertEquals(List.of(), temporary.toList());
            }
            var permissions = Files.getPosixFilePermissions(job.cacheFolder().resolve("p2pcomm"));
            assertEquals("rwx------", PosixFilePermissions.toString(permissions));
        }
    }

    private static String firstGpu() {
        return System.getenv().getOrDefault("CUDA_VISIBLE_DEVICES", "0").split(",", -1)[0];
    }

    @Test
    void ipcBetweenTwoGpusWithKernelsAndJcudaExceptions() throws Exception {
        TestDriver.assumeTwoGpusWithPeerAccess();
        try (Job job = Job.of(folder, 2, "STANDIN_GPUS=2 STANDIN_KERNELS=1", "exceptions,exchanges,contract")) {
            assertClean(job, "cuda:1 shm ipc");
            assertFalse(job.output(1).contains("launched 0"), job.output(1));
        }
    }

    @ParameterizedTest
    @CsvSource({"shm", "tcp"})
    void staged(String link) throws Exception {
        try (Job job = Job.of(folder, 2, "P2PCOMM_CUDA=staged P2PCOMM_TRANSPORT=" + link, "exchanges")) {
            assertClean(job, link + " staged");
            assertTrue(TestDriver.REAL || job.output(1).contains("opened 0"), job.output(1));
        }
    }

    @Test
    void stagingStandsInWhenIpcDoesNotWork() throws Exception {
        TestDriver.assumeStandIn("to break IPC");
        try (Job job = Job.of(folder, 2, "STANDIN_IPC=0", "reallocate")) {
            assertClean(job, "shm staged");
            // The first rank to fail tells the other, which may then not try.
            List<Long> warnings = List.of(job.linesWith(0, "MAP_FAILED"), job.linesWith(1, "MAP_FAILED"));
            assertEquals(1, Collections.max(warnings), job.output(0));
        }
    }

    @Test
    void ipcByNameIsAnErrorWhenItDoesNotWork() throws Exception {
        TestDriver.assumeStandIn("to break IPC");
        try (Job job = Job.of(folder, 2, "STANDIN_IPC=0 P2PCOMM_CUDA=ipc", "reallocate")) {
            for (int rank = 0; rank < 2; rank++) {
                assertNotEquals(0, job.exitCode(rank));
                assertTrue(
                        job.output(rank).matches("(?s).*CommException: P2PCOMM_CUDA=ipc [^\n]*MAP_FAILED.*"),
                        job.output(rank));
                assertEquals(0, job.linesWith(rank, "paths:"));
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "P2PCOMM_CUDA=off, off",
        "STANDIN_GPUS=0 CUDA_VISIBLE_DEVICES=-1, no CUDA device",
        "LD_LIBRARY_PATH=, no CUDA driver"
    })
    void withoutAGpuTheJobRunsOnTheCpuAndSaysWhyOnce(String settings, String reason) throws Exception {
        if (reason.contains("driver")) {
            TestDriver.assumeNoInstalledDriver();
        }
        try (Job job = Job.of(folder, 1, settings, "cpu")) {
            job.assertSucceeds();
            assertEquals(1, job.linesWith(0, reason), job.output(0));
            assertEquals(1, job.output(0).lines().count(), job.output(0));
            assertEquals(reason.contains("device"), Files.exists(job.cacheFolder()), "whether JCuda was unpacked");
        }
    }

    @Test
    void aRankKilledWhileItHoldsAMappingHoldsNothingUp() throws Exception {
        try (Job job = Job.of(folder, 2, "P2PCOMM_CUDA=ipc CUDA_VISIBLE_DEVICES=" + firstGpu(), "killed")) {
            job.awaitOutput(0, "mapped");
            job.awaitOutput(1, "mapped");
            job.process(1).destroyForcibly();
            job.assertSucceeds(0);
            job.assertNothingLeft(0);
        }
    }

    @Test
    void aRankStoppedInAPullNeverTakesReusedMemoryForData() throws Exception {
        TestDriver.assumeStandIn("to stop in the middle of a copy");
        try (Job job = Job.of(folder, 2, "P2PCOMM_CUDA=ipc P2PCOMM_PEER_TIMEOUT=2s", "stopped")) {
            job.awaitOutput(0, "reused and closed");
            TestDriver.run(
                    "sh",
                    "-c",
                    "kill -CONT \"$0\"",
                    Long.toString(job.process(1).pid()));
            job.assertSucceeds(1);
            Files.createFile(job.cacheFolder().resolveSibling("finish"));
            job.assertSucceeds(0);
        }
    }

    @Test
    void shardedTrainingHasTheSameLossAsOnTheCpu() throws Exception {
        TestDriver.compileExample("ShardedTraining", folder);

        List<Float> onGpu = losses("P2PCOMM_CUDA=auto", "cuda:0");
        assertEquals(losses("P2PCOMM_CUDA=off", "cpu"), onGpu);
        assertTrue(onGpu.getLast() < onGpu.getFirst() / 1000, onGpu.toString());
    }

    private List<Float> losses(String settings, String device) throws Exception {
        String classPath = System.getProperty("java.class.path") + ":" + folder;
        try (Job job = new Job(folder, 2, settings, "-cp", classPath, "ShardedTraining")) {
            job.assertSucceeds();
            return job.output(0)
                    .lines()
                    .filter(line -> line.contains(" on " + device + ": loss "))
                    .map(line -> Float.valueOf(line.substring(line.lastIndexOf(' '))))
                    .toList();
        }
    }

    private static void assertClean(Job job, String paths) throws Exception {
        job.assertEndsClean();
        assertEquals(1, job.linesWith(1, paths), job.output(1));
    }
}
