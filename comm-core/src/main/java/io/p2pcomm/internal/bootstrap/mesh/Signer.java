package io.p2pcomm.internal.bootstrap.mesh;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.internal.transport.tcp.Connection;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.List;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Signs with HMAC-SHA256 under a job's secret, makes nonces, and knows whether the job encrypts. For one thread at a time. */
public final class Signer {
    public static final int SIGNATURE_BYTES = 32;
    public static final int NONCE_BYTES = 16;
    private static final String ALGORITHM = "HmacSHA256";

    private final SecureRandom random;
    private final Mac mac;
    private final boolean encrypts;

    /** What ties signatures to one TLS session; empty outside any. */
    private final byte[] binding;

    private Signer(Signer unbound, byte[] binding) {
        this.random = unbound.random;
        this.mac = unbound.mac;
        this.encrypts = unbound.encrypts;
        this.binding = binding;
    }

    public Signer(String secret, boolean encrypts) {
        this.random = new SecureRandom();
        this.encrypts = encrypts;
        this.binding = new byte[0];
        try {
            mac = Mac.getInstance(ALGORITHM);
            mac.init(new SecretKeySpec(secret.getBytes(UTF_8), ALGORITHM));
        } catch (GeneralSecurityException e) {
            throw new IllegalStateException("every JDK has " + ALGORITHM, e);
        }
    }

    boolean encrypts() {
        return encrypts;
    }

    /** Returns a signer whose signatures hold only within this connection's TLS session, if it has one yet. */
    Signer within(Connection connection) {
        byte[] session = connection.binding();
        return session == null ? this : new Signer(this, session);
    }

    /** Whether the job encrypts, and this signer is outside any session. */
    boolean awaitsTls() {
        return encrypts && binding.length == 0;
    }

    /** Signs the parts, joined end to end. */
    byte[] sign(byte[]... parts) {
        mac.update(binding);
        for (byte[] part : parts) {
            mac.update(part);
        }
        return mac.doFinal();
    }

    public byte[] nonce() {
        byte[] nonce = new byte[NONCE_BYTES];
        random.nextBytes(nonce);
        return nonce;
    }

    /** Returns 64 hex digits that stand for the texts. */
    public static String digest(List<String> texts) {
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
