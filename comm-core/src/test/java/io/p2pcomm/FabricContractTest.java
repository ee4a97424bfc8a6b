package io.p2pcomm;

import io.p2pcomm.testing.Contract;
import io.p2pcomm.testing.Link;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The operations' contract over libfabric's {@code tcp} provider. */
@Tag("slow")
class FabricContractTest {
    static Stream<Arguments> jobs() {
        return Stream.concat(
                Stream.of(1, 2, 3, 5).map(ranks -> Arguments.of(ranks, List.of())),
                Contract.algorithmSets().stream().map(set -> Arguments.of(3, set)));
    }

    @ParameterizedTest(name = "x{0} forcing {1}")
    @MethodSource("jobs")
    void matchesTheReference(int ranks, List<Algorithm> forced) {
        new ContractTest().matchesTheReference(Link.FABRIC, ranks, forced);
    }
}
