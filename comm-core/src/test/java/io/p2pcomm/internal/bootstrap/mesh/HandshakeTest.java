package io.p2pcomm.internal.bootstrap.mesh;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.internal.bootstrap.mesh.Handshake.Refused;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HandshakeTest {
    private static final Hello HELLO = new Hello(3, 1, 4, Signer.digest(List.of("job")));

    private final Signer signer = new Signer(Joiner.SECRET, false);

    @ParameterizedTest
    @ValueSource(ints = {1, 63, 64, 65, 200})
    void signaturesAreTheJdksHmac(int keyLength) throws Exception {
        String key = "k".repeat(keyLength);
        Mac mac = Mac.getInstance("HmacSHA256");
        mac.init(new SecretKeySpec(key.getBytes(UTF_8), "HmacSHA256"));
        assertArrayEquals(
                mac.doFinal(new byte[] {1, 2, 3}), new Signer(key, false).sign(new byte[] {1}, new byte[] {2, 3}));
    }

    @Test
    void bothEndsProveTheSecretWithoutSendingIt() throws Exception {
        byte[] challenge = Handshake.challenge(signer);
        byte[] response = Handshake.response(signer, challenge, HELLO);
        byte[] welcome = Handshake.welcome(signer, challenge, response);
        assertEquals(HELLO, Handshake.verify(signer, challenge, response));
        Handshake.requireWelcome(signer, challenge, response, welcome);
        for (byte[] message : List.of(challenge, response, welcome)) {
            assertFalse(new String(message, ISO_8859_1).contains(Joiner.SECRET));
        }
        Signer other = new Signer("another", false);
        assertRefused(HandshakeResult.OTHER_SECRET, () -> Handshake.verify(other, challenge, response));
        assertRefused(
                HandshakeResult.OTHER_SECRET, () -> Handshake.requireWelcome(other, challenge, response, welcome));
    }

    @Test
    void aRecordedHandshakeIsNoGoodTheSecondTime() throws Exception {
        byte[] challenge = Handshake.challenge(signer);
        byte[] response = Handshake.response(signer, challenge, HELLO);
        byte[] welcome = Handshake.welcome(signer, challenge, response);
        assertRefused(
                HandshakeResult.OTHER_SECRET, () -> Handshake.verify(signer, Handshake.challenge(signer), response));
        byte[] fresh = Handshake.response(signer, challenge, HELLO);
        assertRefused(HandshakeResult.OTHER_SECRET, () -> Handshake.requireWelcome(signer, challenge, fresh, welcome));
    }

    @Test
    void anotherVersionIsNamedByTheDialerToo() throws Exception {
        byte[] challenge =
                ByteBuffer.wrap(Handshake.challenge(signer)).putInt(8, 99).array();
        byte[] response = Handshake.response(signer, challenge, HELLO);
        assertRefused(
                HandshakeResult.OTHER_VERSION,
                () -> Handshake.requireWelcome(signer, challenge, response, new byte[] {77}));
    }

    @Test
    void aListenerWantsOnlyItsOwnJobsOtherRanks() {
        assertEquals(HandshakeResult.WELCOME, HELLO.judgedBy(1, 4, HELLO.job()));
        assertEquals(HandshakeResult.OTHER_RANK, HELLO.judgedBy(2, 4, HELLO.job()));
        assertEquals(HandshakeResult.OTHER_SIZE, HELLO.judgedBy(1, 5, HELLO.job()));
        assertEquals(HandshakeResult.OTHER_JOB, HELLO.judgedBy(Hello.RENDEZVOUS, 4, HELLO.job()));
        assertEquals(HandshakeResult.OTHER_RANK, new Hello(4, 1, 4, HELLO.job()).judgedBy(1, 4, HELLO.job()));
        assertEquals(HandshakeResult.OTHER_RANK, new Hello(-1, 1, 4, HELLO.job()).judgedBy(1, 4, HELLO.job()));
        assertEquals(HandshakeResult.RANK_TAKEN, new Hello(1, 1, 4, HELLO.job()).judgedBy(1, 4, HELLO.job()));
    }

    @Test
    void noDamagedMessageIsAcceptedOrBreaksADecoder() throws Exception {
        Random random = new Random(20261225);
        byte[] challenge = Handshake.challenge(signer);
        byte[] response = Handshake.response(signer, challenge, HELLO);
        byte[] welcome = Handshake.welcome(signer, challenge, response);
        byte[] notice = JoinFailure.gaveUp(2, "a reason").encode();
        byte[] card = "p2pcomm 1 00ff any 192.0.2.1:5000,[2001:db8::1]:5000".getBytes(UTF_8);
        for (int i = 0; i < 5000; i++) {
            byte[] badResponse = damage(response, random);
            assertThrows(Refused.class, () -> Handshake.verify(signer, challenge, badResponse));
            byte[] badWelcome = damage(welcome, random);
            assertThrows(Refused.class, () -> Handshake.requireWelcome(signer, challenge, response, badWelcome));
            byte[] badChallenge = damage(challenge, random);
            assertThrows(
                    Refused.class,
                    () -> Handshake.verify(signer, challenge, Handshake.response(signer, badChallenge, HELLO)));
            try {
                int culprit = JoinFailure.decode(damage(notice, random), 4).culprit();
                assertTrue(culprit >= 0 && culprit < 4);
            } catch (ProtocolException refused) {
                // As good as a notice about some rank.
            }
            try {
                PeerAddress parsed = PeerAddress.parse(new String(damage(card, random), UTF_8));
                assertEquals(parsed, PeerAddress.parse(parsed.toString()));
            } catch (IllegalArgumentException refused) {
                // As good as some card.
            }
        }
    }

    private static byte[] damage(byte[] message, Random random) {
        byte[] damaged =
                random.nextInt(3) == 0 ? Arrays.copyOf(message, random.nextInt(2 * message.length)) : message.clone();
        for (int flips = random.nextInt(4); flips > 0 && damaged.length > 0; flips--) {
            damaged[random.nextInt(damaged.length)] ^= (byte) (1 << random.nextInt(8));
        }
        if (random.nextInt(20) == 0) {
            random.nextBytes(damaged);
        }
        return Arrays.equals(damaged, message) ? damage(message, random) : damaged;
    }

    private static void assertRefused(HandshakeResult result, Executable step) {
        assertEquals(result, assertThrows(Refused.class, step).result());
    }
}
