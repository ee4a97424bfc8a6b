package io.p2pcomm.internal.transport.tcp;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.PrivateKey;
import java.security.Signature;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.ECGenParameterSpec;
import java.util.Arrays;
import java.util.HexFormat;

/** A new key, and the least that is an X.509 certificate for it. TLS needs one; nobody checks it. */
record SelfSigned(PrivateKey key, X509Certificate certificate) {
    static final String KEY_TYPE = "EC";

    // The DER tags, and the object identifiers 1.2.840.10045.4.3.2 and 2.5.4.3.
    private static final int INTEGER = 0x02;
    private static final int BIT_STRING = 0x03;
    private static final int IDENTIFIER = 0x06;
    private static final int UTF8_STRING = 0x0c;
    private static final int UTC_TIME = 0x17;
    private static final int SEQUENCE = 0x30;
    private static final int SET = 0x31;
    private static final String ECDSA_WITH_SHA256 = "2a8648ce3d040302";
    private static final String COMMON_NAME = "550403";

    static SelfSigned create() throws GeneralSecurityException {
        KeyPairGenerator generator = KeyPairGenerator.getInstance(KEY_TYPE);
        generator.initialize(new ECGenParameterSpec("secp256r1"));
        KeyPair keys = generator.generateKeyPair();

        byte[] algorithm = der(SEQUENCE, identifier(ECDSA_WITH_SHA256));
        byte[] name = der(SEQUENCE, der(SET, der(SEQUENCE, identifier(COMMON_NAME), text(UTF8_STRING, "p2pcomm"))));
        byte[] validity = der(SEQUENCE, text(UTC_TIME, "000101000000Z"), text(UTC_TIME, "491231235959Z"));
        byte[] serial = der(INTEGER, new byte[] {1});
        byte[] signed = der(
                SEQUENCE,
                serial,
                algorithm,
                name,
                validity,
                name,
                keys.getPublic().getEncoded());

        Signature signature = Signature.getInstance("SHA256withECDSA");
        signature.initSign(keys.getPrivate());
        signature.update(signed);
        byte[] noUnusedBits = {0};
        byte[] whole = der(SEQUENCE, signed, algorithm, der(BIT_STRING, noUnusedBits, signature.sign()));
        return new SelfSigned(keys.getPrivate(), (X509Certificate)
                CertificateFactory.getInstance("X.509").generateCertificate(new ByteArrayInputStream(whole)));
    }

    private static byte[] identifier(String hex) {
        return der(IDENTIFIER, HexFormat.of().parseHex(hex));
    }

    private static byte[] text(int tag, String text) {
        return der(tag, text.getBytes(StandardCharsets.US_ASCII));
    }

    /** A length from 128 on is written as the number of its bytes, with the top bit set, and then those. */
    private static byte[] der(int tag, byte[]... parts) {
        int length = Arrays.stream(parts).mapToInt(part -> part.length).sum();
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        out.write(tag);
        if (length >= 0x80) {
            out.write(length > 0xff ? 0x82 : 0x81);
        }
        if (length > 0xff) {
            out.write(length >> 8);
        }
        out.write(length);
        Arrays.stream(parts).forEach(out::writeBytes);
        return out.toByteArray();
    }
}
