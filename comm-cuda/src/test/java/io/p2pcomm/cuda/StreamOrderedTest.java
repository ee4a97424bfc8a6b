package io.p2pcomm.cuda;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.LocalJob;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Calls on a stream, by IPC and by staging. The slow tests have the stand-in's harder modes. */
@ExtendWith(TestDriver.class)
class StreamOrderedTest {
    private static final String KERNELS = "STANDIN_KERNELS=1 ";

    @TempDir
    Path folder;

    @Test
    void queuedCallsWaitForNobodyAndFitAmongOthers() throws Exception {
        succeeds(2, "", "closeAfterFirstCall,refusals,neverWaits,amongOtherCalls,giveUp");
    }

    @Test
    void ranksThatShareAProcessFinishEachCallBeforeItReturns() {
        TestDriver.set("STANDIN_KERNELS", "1");
        TestDriver.set("STANDIN_ONE_QUEUE", "1");
        LocalJob.run(2, LocalJob.Network.LOOPBACK, StreamOrdering::alwaysWaits);
    }

    @Test
    void hostBuffersTakeNoContext() {
        TestDriver.assumeStandIn("to count contexts");
        int retains = TestDriver.count("retains");
        LocalJob.run(
                1,
                LocalJob.Network.IN_MEMORY,
                comm -> comm.onStream(0).broadcast(CommBuffer.of(new int[1]), 0).await());
        assertEquals(retains, TestDriver.count("retains"));
    }

    @Tag("slow")
    @ParameterizedTest
    @CsvSource({"3, STANDIN_GPUS=3", "2, P2PCOMM_CUDA=staged", "3, P2PCOMM_TRANSPORT=tcp", "1, ''"})
    void everyPathGivesTheHostsBits(int ranks, String settings) throws Exception {
        succeeds(ranks, settings, "streamResults,neverWaits,amongOtherCalls");
    }

    @Tag("slow")
    @ParameterizedTest
    @ValueSource(
            strings = {
                "EAGER=1",
                "ONE_QUEUE=1",
                "QUEUE_DEPTH=2",
                "BLOCKING=1",
                "ONE_QUEUE=1 STANDIN_QUEUE_DEPTH=1 STANDIN_BLOCKING=1",
                "IPC=0"
            })
    void everyModeOfTheStandInGivesTheHostsBits(String mode) throws Exception {
        TestDriver.assumeStandIn("for its modes");
        succeeds(2, "STANDIN_" + mode, "streamResults,amongOtherCalls");
    }

    @Tag("slow")
    @ParameterizedTest
    @ValueSource(
            strings = {"last:STANDIN_MEMOPS=0", "last:STANDIN_PIN=0", "last:STANDIN_KERNELS=0", "STANDIN_MEMOPS=0"})
    void aRankThatCannotQueueMatchesThoseThatCan(String lack) throws Exception {
        TestDriver.assumeStandIn("to lack something");
        succeeds(2, lack, "alwaysWaits,streamResults");
    }

    @Tag("slow")
    @Test
    void aRankWithNoGpuMatchesThoseWithOne() throws Exception {
        try (Job job = Job.of(folder, 2, KERNELS + "last:P2PCOMM_CUDA=off", "streamResults")) {
            job.assertSucceeds();
            job.assertNothingLeft(0);
        }
    }

    @Tag("slow")
    @ParameterizedTest
    @ValueSource(strings = {"allreduce_ring,reduce_scatter_direct", "allreduce_elimination", "allreduce_hierarchical"})
    void aForcedAlgorithmKeepsItsBits(String algorithms) throws Exception {
        succeeds(3, "P2PCOMM_ALGORITHM=" + algorithms, "streamBits");
    }

    @Tag("slow")
    @Test
    void theExamplePrintsTheSameWithNoGpu() throws Exception {
        TestDriver.compileExample("QueuedSteps", folder);
        assertEquals(example("P2PCOMM_CUDA=off"), example(KERNELS + "P2PCOMM_CUDA=auto"));
    }

    private List<String> example(String settings) throws Exception {
        String classPath = System.getProperty("java.class.path") + ":" + folder;
        try (Job job = new Job(folder, 3, settings, "-cp", classPath, "QueuedSteps")) {
            job.assertSucceeds();
            List<String> lines = job.output(0)
                    .lines()
                    .filter(line -> line.startsWith("after "))
                    .toList();
            assertEquals(1, lines.size(), job.output(0));
            return lines;
        }
    }

    private void succeeds(int ranks, String settings, String steps) throws Exception {
        try (Job job = Job.of(folder, ranks, KERNELS + settings, steps)) {
            job.assertEndsClean();
        }
    }
}
