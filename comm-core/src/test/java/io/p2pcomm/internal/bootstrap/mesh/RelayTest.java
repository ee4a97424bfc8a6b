package io.p2pcomm.internal.bootstrap.mesh;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.internal.bootstrap.mesh.Handshake.Refused;
import io.p2pcomm.internal.transport.tcp.TcpPair;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Somebody in the middle has a TLS session with each end, and passes their messages on. */
class RelayTest {
    private static final Hello HELLO = new Hello(1, 0, 2, Signer.digest(List.of()));

    @Test
    void aProofHoldsOnlyInTheSessionThatItWasMadeIn() throws Exception {
        Signer signer = new Signer(Joiner.SECRET, true);
        try (TcpPair toRelay = new TcpPair(false, true, 1);
                TcpPair fromRelay = new TcpPair(false, true, 1)) {
            byte[] challenge = Handshake.challenge(signer);
            byte[] response = Handshake.response(signer.within(toRelay.firstEnds.getFirst()), challenge, HELLO);

            assertEquals(HELLO, Handshake.verify(signer.within(toRelay.secondEnds.getFirst()), challenge, response));
            assertEquals(
                    HandshakeResult.OTHER_SECRET,
                    assertThrows(
                                    Refused.class,
                                    () -> Handshake.verify(
                                            signer.within(fromRelay.secondEnds.getFirst()), challenge, response))
                            .result());
            assertEquals(
                    HandshakeResult.OTHER_ENCRYPTION,
                    assertThrows(Refused.class, () -> Handshake.verify(signer, challenge, response))
                            .result());
        }
    }
}
