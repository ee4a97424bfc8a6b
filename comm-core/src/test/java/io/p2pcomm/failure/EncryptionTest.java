package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.testing.Ports;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two ranks whose connections pass through a relay on loopback, which sees and may alter every byte. */
class EncryptionTest {
    private static final String MARK = "a payload that nobody else should read";

    private static Setup setup(boolean encrypted) {
        return Link.TCP.setup().and(builder -> builder.encrypt(encrypted).sockets(2));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMarkedPayloadIsOnTheWireOnlyWithoutEncryption(boolean encrypted) throws IOException {
        try (Relay relay = new Relay(2);
                Job job = relay.join(setup(encrypted))) {
            List<ByteArrayOutputStream> seen = List.of(new ByteArrayOutputStream(), new ByteArrayOutputStream());
            for (int flow = 0; flow < seen.size(); flow++) {
                ByteArrayOutputStream wire = seen.get(flow);
                relay.flows.get(flow).tap = (bytes, length) -> wire.write(bytes, 0, length);
            }
            byte[] marked = MARK.repeat(100_000).getBytes(StandardCharsets.US_ASCII);
            job.run(seat -> {
                byte[] payload = seat.comm().rank() == 1 ? marked : new byte[marked.length];
                seat.comm().broadcast(CommBuffer.of(payload), 1);
                assertArrayEquals(marked, payload);
            });
            for (ByteArrayOutputStream wire : seen) {
                assertTrue(wire.size() > 100_000);
                assertEquals(
                        !encrypted, wire.toString(StandardCharsets.ISO_8859_1).contains(MARK));
            }
            job.run(seat -> new Traffic(seat.comm(), 1, true).allreduce(1 << 20));
            job.run(Seat::shutDown);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void anAlteredByteFailsTheJobAndNamesTheLink(int flow) throws IOException {
        try (Relay relay = new Relay(2);
                Job job = relay.join(setup(true))) {
            relay.flows.get(flow).tap = (bytes, length) -> bytes[length / 2] ^= (byte) (length > 1000 ? 1 : 0);
            List<Call<Void>> calls = job.start(seat -> {
                new Traffic(seat.comm(), 1, false).broadcast(400_000, 1);
                seat.comm().barrier();
            });
            calls.getFirst().blames(1, "altered on the way");
            calls.getLast().fails(PeerFailedException.class);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void ranksThatDisagreeRefuseEachOtherByName(int encrypting) throws IOException {
        Joiner.warmUp();
        List<String> peers = Ports.reserveAddresses(2);
        try (Joiner first = Joiner.ofPeers(peers, 0, Joiner.impatient().encrypt(encrypting == 0));
                Joiner second = Joiner.ofPeers(peers, 1, Joiner.impatient().encrypt(encrypting == 1))) {
            Joiner.assertMentions(first.failure(CommTimeoutException.class), "rank 1", "P2PCOMM_ENCRYPT");
            Joiner.assertMentions(second.failure(CommTimeoutException.class), "rank 0", "P2PCOMM_ENCRYPT");
        }
    }
}
