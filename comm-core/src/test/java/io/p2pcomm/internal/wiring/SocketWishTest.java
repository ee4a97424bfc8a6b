package io.p2pcomm.internal.wiring;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SocketWishTest {
    @ParameterizedTest(name = "{0} peers, {1} descriptors to spare, {2} ranks in the process")
    @CsvSource({
        "1, 1000, 1, 8",
        "8, 1000, 1, 8",
        "16, 1000, 1, 4",
        "32, 1000, 1, 2",
        "33, 100000, 1, 1",
        "1023, 100000, 1, 1",
        "8, 100, 1, 4",
        "8, 100, 3, 2",
        "1, 3, 1, 1",
        "1, 9223372036854775807, 1, 8"
    })
    void theDefaultFallsAsPeersBecomeManyOrDescriptorsFew(int peers, long spare, int ranksInProcess, int wanted) {
        assertEquals(wanted, new SocketWish(SocketWish.AUTO, spare).forPeer(false, peers, ranksInProcess));
    }
}
