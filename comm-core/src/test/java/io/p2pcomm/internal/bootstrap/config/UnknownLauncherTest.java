package io.p2pcomm.internal.bootstrap.config;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.CommOptions;
import io.p2pcomm.internal.bootstrap.Joiner;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A rank of several joins or fails, and never runs alone by accident. */
class UnknownLauncherTest {
    private static RankAssignment read(String variables) {
        Map<String, String> environment = Arrays.stream(variables.split(" ", -1))
                .map(each -> each.split("=", 2))
                .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
        return RankAssignment.read(Settings.resolve(CommOptions.defaults(), environment), environment);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "PMI_RANK=0 PMI_SIZE=2",
                "RANK=1 WORLD_SIZE=2",
                "PMIX_RANK=1",
                "OMPI_COMM_WORLD_RANK=3",
                "FLUX_TASK_RANK=0 FLUX_JOB_SIZE=8"
            })
    void theErrorNamesWhatWasSeenAndWhatToSet(String variables) {
        IllegalArgumentException refusal = assertThrows(IllegalArgumentException.class, () -> read(variables));
        Joiner.assertMentions(refusal, variables.split(" ", -1));
        Joiner.assertMentions(refusal, "P2PCOMM_RENDEZVOUS", "P2PCOMM_RANK=0 and P2PCOMM_WORLD_SIZE=1");
        assertInstanceOf(RankAssignment.Alone.class, read(variables + " P2PCOMM_RANK=0 P2PCOMM_WORLD_SIZE=1"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"RANK=3", "WORLD_SIZE=4", "RANK=first WORLD_SIZE=big", "PMI_RANK=0 PMI_SIZE=1", "PMIX_RANK=0"})
    void whatDoesNotSpeakOfSeveralRanksRunsAlone(String variables) {
        assertInstanceOf(RankAssignment.Alone.class, read(variables));
    }

    @Test
    void aRendezvousIsAllThatARankAndASizeLack() {
        var launched = assertInstanceOf(
                RankAssignment.Launched.class, read("PMI_RANK=1 PMI_SIZE=2 P2PCOMM_RENDEZVOUS=head:7000"));
        assertEquals(
                List.of(1, 2, "head:7000"),
                List.of(
                        launched.rank(),
                        launched.worldSize(),
                        launched.place().endpoint().toString()));
    }

    @Test
    void aStaleWorldOfOneHidesNoLargerOne() {
        var launched = assertInstanceOf(
                RankAssignment.Launched.class,
                read("RANK=0 WORLD_SIZE=1 PMI_RANK=2 PMI_SIZE=4 P2PCOMM_RENDEZVOUS=head:7000"));
        assertEquals(4, launched.worldSize());
    }
}
