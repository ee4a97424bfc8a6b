package io.p2pcomm.cuda;

import java.nio.file.Path;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Calls on a stream keep the promise, on each path and behind a queue that fills up. */
@Tag("slow")
@ExtendWith(TestDriver.class)
class StreamFailuresTest {
    private static final String KERNELS = "STANDIN_KERNELS=1 ";

    @TempDir
    Path folder;

    @Test
    void aRootThatHasDoneItsPartMayLeave() throws Exception {
        try (Job job = Job.of(folder, 2, KERNELS + "P2PCOMM_TRANSPORT=tcp", "rootLeavesEarly")) {
            job.assertEndsClean();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"P2PCOMM_TRANSPORT=tcp", "STANDIN_ONE_QUEUE=1 STANDIN_BLOCKING=1"})
    void otherCallsAndAbortsDrainTheStream(String settings) throws Exception {
        try (Job job = Job.of(folder, 3, KERNELS + settings, "giveUp")) {
            job.assertEndsClean();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "KILL, ''",
        "STOP, ''",
        "KILL, P2PCOMM_TRANSPORT=tcp",
        "STOP, P2PCOMM_TRANSPORT=tcp STANDIN_EAGER=1",
        "KILL, STANDIN_ONE_QUEUE=1 STANDIN_QUEUE_DEPTH=12 STANDIN_BLOCKING=1",
        "STOP, STANDIN_ONE_QUEUE=1 STANDIN_QUEUE_DEPTH=12 STANDIN_BLOCKING=1 P2PCOMM_CUDA=staged"
    })
    void aLostPeerDrainsTheStreamAndIsNamed(String signal, String settings) throws Exception {
        if (settings.contains("QUEUE")) {
            TestDriver.assumeStandIn("for its queues");
        }
        try (Job job = Job.of(folder, 3, KERNELS + "P2PCOMM_PEER_TIMEOUT=3s " + settings, "losePeer")) {
            job.awaitOutput(0, "queueing");
            job.awaitOutput(1, "queueing");
            job.awaitOutput(2, "stuck");
            TestDriver.run("sh", "-c", "kill -" + signal + " " + job.process(2).pid());
            for (int rank = 0; rank < 2; rank++) {
                job.assertSucceeds(rank);
                if (signal.equals("KILL")) {
                    job.assertNothingLeft(rank);
                }
            }
        }
    }
}
