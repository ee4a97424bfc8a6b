package io.p2pcomm.internal.bootstrap.mesh;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.bootstrap.mesh.Handshake.Refused;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousMessage;
import java.net.ProtocolException;
import java.util.List;

/** For {@code scripts/fuzz}: reads the input as each message of joining. None that lacks the secret may be accepted. */
public final class HandshakeFuzz {
    private static final Signer SIGNER = new Signer("a secret that the fuzzer lacks", false);
    private static final Hello HELLO = new Hello(3, 1, 4, Signer.digest(List.of("job")));

    private HandshakeFuzz() {}

    public static void fuzzerTestOneInput(byte[] message) throws Refused {
        // A fresh challenge each time, or the fuzzer would copy the signature from the comparisons that it watches.
        byte[] challenge = Handshake.challenge(SIGNER);
        byte[] response = Handshake.response(SIGNER, challenge, HELLO);
        Handshake.claimedRank(message);
        assertThrows(Refused.class, () -> Handshake.verify(SIGNER, challenge, message));
        assertThrows(Refused.class, () -> Handshake.requireWelcome(SIGNER, challenge, response, message));
        assertThrows(
                Refused.class, () -> Handshake.verify(SIGNER, challenge, Handshake.response(SIGNER, message, HELLO)));
        try {
            RendezvousMessage.decode(message);
            int culprit = JoinFailure.decode(message, 4).culprit();
            assertTrue(culprit >= 0 && culprit < 4);
        } catch (ProtocolException _) {
            // Refused, as most inputs are.
        }
        PeerAddress card;
        try {
            card = PeerAddress.parse(new String(message, UTF_8));
        } catch (IllegalArgumentException _) {
            return;
        }
        assertEquals(card, PeerAddress.parse(card.toString()));
    }
}
