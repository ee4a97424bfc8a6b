package io.p2pcomm.internal.cli.bench;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.memory.NativeLoops;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HiddenGpusTest {
    @ParameterizedTest
    @CsvSource({
        "other, true, false, true",
        "own, true, false, false",
        "other, false, false, false",
        "other, true, true, false",
        "'', true, false, false"
    })
    void theSchedulerIsBlamedOnlyWhereHidingAGpuCostsIpc(
            String peersGpu, boolean sameHost, boolean ipc, boolean blamed) {
        var peer = new Internals.PeerPath(1, sameHost, "tcp", 1, "it is turned off", ipc, ipc ? "" : "no mapping", 0);
        var paths = new Internals.Paths("cuda:0", List.of("own"), true, NativeLoops.best(), List.of(peer));
        List<String> facts = PathReport.facts(paths, true, List.of("own", peersGpu));
        assertEquals(blamed, facts.contains(PathReport.HIDDEN_GPUS), facts.toString());
    }
}
