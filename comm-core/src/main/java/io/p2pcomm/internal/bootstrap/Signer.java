package io.p2pcomm.internal.bootstrap;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;

/**
 * HMAC-SHA256 (RFC 2104) under a job's secret, and nonces. It is built on {@link MessageDigest} because {@code
 * javax.crypto.Mac} loads most of the JDK's security providers, at every rank's start. For one thread at a time.
 */
final class Signer {
    static final int SIGNATURE_BYTES = 32;
    static final int NONCE_BYTES = 16;
    private static final int BLOCK_BYTES = 64;

    private final MessageDigest sha256 = sha256();
    private final SecureRandom random = new SecureRandom();
    private final byte[] innerKey;
    private final byte[] outerKey;

    Signer(String secret) {
        byte[] key = secret.getBytes(UTF_8);
        innerKey = Arrays.copyOf(key.length > BLOCK_BYTES ? sha256.digest(key) : key, BLOCK_BYTES);
        outerKey = innerKey.clone();
        for (int i = 0; i < BLOCK_BYTES; i++) {
            innerKey[i] ^= 0x36;
            outerKey[i] ^= 0x5c;
        }
    }

    /** Signs the parts, joined end to end. */
    byte[] sign(byte[]... parts) {
        sha256.update(innerKey);
        for (byte[] part : parts) {
            sha256.update(part);
        }
        byte[] inner = sha256.digest();
        sha256.update(outerKey);
        return sha256.digest(inner);
    }

    byte[] nonce() {
        byte[] nonce = new byte[NONCE_BYTES];
        random.nextBytes(nonce);
        return nonce;
    }

    /** Returns 64 hex digits that stand for the texts. */
    static String digest(List<String> texts) {
        return HexFormat.of().formatHex(sha256().digest(String.join("\0", texts).getBytes(UTF_8)));
    }

    private static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("every JDK has SHA-256", e);
        }
    }
}
