package io.p2pcomm.internal.bootstrap.mesh;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * The three messages with which both ends of a connection prove that they know the secret.
 *
 * <pre>
 * listener  challenge  magic, version, nonce, whether it encrypts
 * dialer    response   magic, version, from, to, world size, job, nonce, HMAC('D', challenge, all of this)
 * listener  result    a byte; if it is a welcome, then HMAC('L', challenge, response)
 * </pre>
 *
 * <p>The listener speaks first, so a dialer sends nothing to a port that some other service holds. The dialer signs
 * first, so a stranger who connects gets nothing to try guessed secrets against.
 *
 * <p>If either end encrypts, the dialer first answers with an announcement: magic, version, whether it encrypts. If both do,
 * TLS begins there, and both HMACs also cover its keying material, so a relay that has a session with each cannot pass them on.
 */
final class Handshake {
    /** Covers everything that ranks send each other, data frames included. */
    static final int VERSION = 6;

    static final int LIMIT_BYTES = 256;

    private static final long MAGIC = 0x503250436f6d6d0aL; // "P2PComm\n"
    private static final int PREAMBLE_BYTES = Long.BYTES + Integer.BYTES;
    private static final int JOB_BYTES = 32;
    private static final int CHALLENGE_BYTES = PREAMBLE_BYTES + Signer.NONCE_BYTES + 1;
    private static final int ANNOUNCEMENT_BYTES = PREAMBLE_BYTES + 1;
    private static final int SIGNED_BYTES = PREAMBLE_BYTES + 3 * Integer.BYTES + JOB_BYTES + Signer.NONCE_BYTES;
    private static final int RESPONSE_BYTES = SIGNED_BYTES + Signer.SIGNATURE_BYTES;
    private static final byte[] DIALER = {'D'};
    private static final byte[] LISTENER = {'L'};

    /** The end of a handshake that failed. */
    static final class Refused extends Exception {
        private static final long serialVersionUID = 1;

        private final HandshakeResult result;

        Refused(HandshakeResult result) {
            super(result.reason(), null, false, false);
            this.result = result;
        }

        HandshakeResult result() {
            return result;
        }
    }

    private Handshake() {}

    static byte[] challenge(Signer signer) {
        return preamble(CHALLENGE_BYTES)
                .put(signer.nonce())
                .put(encryption(signer))
                .array();
    }

    /** Whether a challenge or an announcement is from an end that encrypts, as this one does. */
    static boolean leadsToTls(Signer signer, byte[] message) {
        return signer.awaitsTls()
                && (message.length == CHALLENGE_BYTES || message.length == ANNOUNCEMENT_BYTES)
                && Arrays.equals(
                        message, 0, PREAMBLE_BYTES, preamble(PREAMBLE_BYTES).array(), 0, PREAMBLE_BYTES)
                && agreesOnEncryption(signer, message);
    }

    private static boolean agreesOnEncryption(Signer signer, byte[] message) {
        return message[message.length - 1] == encryption(signer);
    }

    private static byte encryption(Signer signer) {
        return (byte) (signer.encrypts() ? 1 : 0);
    }

    /** Answers a challenge. One of another version is answered too, so that both ends can say what is wrong. */
    static byte[] response(Signer signer, byte[] challenge, Hello hello) throws Refused {
        if (versionOf(challenge) != VERSION) {
            return preamble(PREAMBLE_BYTES).array();
        }
        require(challenge.length == CHALLENGE_BYTES, HandshakeResult.NOT_OURS);
        if (signer.awaitsTls() || !agreesOnEncryption(signer, challenge)) {
            return preamble(ANNOUNCEMENT_BYTES).put(encryption(signer)).array();
        }
        byte[] signed = preamble(SIGNED_BYTES)
                .putInt(hello.from())
                .putInt(hello.to())
                .putInt(hello.worldSize())
                .put(HexFormat.of().parseHex(hello.job()))
                .put(signer.nonce())
                .array();
        return ByteBuffer.allocate(RESPONSE_BYTES)
                .put(signed)
                .put(dialersProof(signer, challenge, signed))
                .array();
    }

    /** Returns what a response says, if it was signed with the secret. */
    static Hello verify(Signer signer, byte[] challenge, byte[] response) throws Refused {
        require(versionOf(response) == VERSION, HandshakeResult.OTHER_VERSION);
        require(response.length != ANNOUNCEMENT_BYTES && !signer.awaitsTls(), HandshakeResult.OTHER_ENCRYPTION);
        require(response.length == RESPONSE_BYTES, HandshakeResult.NOT_OURS);
        byte[] proof = Arrays.copyOfRange(response, SIGNED_BYTES, RESPONSE_BYTES);
        require(MessageDigest.isEqual(proof, dialersProof(signer, challenge, response)), HandshakeResult.OTHER_SECRET);
        ByteBuffer fields = ByteBuffer.wrap(response).position(PREAMBLE_BYTES);
        int job = PREAMBLE_BYTES + 3 * Integer.BYTES;
        return new Hello(
                fields.getInt(),
                fields.getInt(),
                fields.getInt(),
                HexFormat.of().formatHex(response, job, job + JOB_BYTES));
    }

    /** Returns the rank that a response claims to come from, unproven: for messages only. */
    static @Nullable Integer claimedRank(byte[] response) {
        return response.length == RESPONSE_BYTES ? ByteBuffer.wrap(response).getInt(PREAMBLE_BYTES) : null;
    }

    static byte[] welcome(Signer signer, byte[] challenge, byte[] response) {
        return ByteBuffer.allocate(1 + Signer.SIGNATURE_BYTES)
                .put(refusal(HandshakeResult.WELCOME))
                .put(signer.sign(LISTENER, challenge, response))
                .array();
    }

    @SuppressWarnings("EnumOrdinal")
    static byte[] refusal(HandshakeResult result) {
        return new byte[] {(byte) result.ordinal()};
    }

    /** Returns if the result is a welcome that was signed with the secret. */
    @SuppressWarnings("EnumOrdinal")
    static void requireWelcome(Signer signer, byte[] challenge, byte[] response, byte[] result) throws Refused {
        require(versionOf(challenge) == VERSION, HandshakeResult.OTHER_VERSION);
        require(agreesOnEncryption(signer, challenge), HandshakeResult.OTHER_ENCRYPTION);
        require(
                result.length > 0 && result[0] >= 0 && result[0] < HandshakeResult.values().length,
                HandshakeResult.NOT_OURS);
        HandshakeResult said = HandshakeResult.values()[result[0]];
        require(said == HandshakeResult.WELCOME, said);
        require(MessageDigest.isEqual(result, welcome(signer, challenge, response)), HandshakeResult.OTHER_SECRET);
    }

    private static byte[] dialersProof(Signer signer, byte[] challenge, byte[] response) {
        return signer.sign(DIALER, challenge, Arrays.copyOf(response, SIGNED_BYTES));
    }

    private static ByteBuffer preamble(int messageBytes) {
        return ByteBuffer.allocate(messageBytes).putLong(MAGIC).putInt(VERSION);
    }

    private static int versionOf(byte[] message) throws Refused {
        ByteBuffer fields = ByteBuffer.wrap(message);
        require(message.length >= PREAMBLE_BYTES && fields.getLong() == MAGIC, HandshakeResult.NOT_OURS);
        return fields.getInt();
    }

    private static void require(boolean condition, HandshakeResult otherwise) throws Refused {
        if (!condition) {
            throw new Refused(otherwise);
        }
    }
}
