package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.CommException;
import java.net.Socket;
import java.security.GeneralSecurityException;
import java.security.Principal;
import java.security.PrivateKey;
import java.security.cert.X509Certificate;
import javax.net.ssl.KeyManager;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.TrustManager;
import javax.net.ssl.X509ExtendedKeyManager;
import javax.net.ssl.X509ExtendedTrustManager;
import org.jspecify.annotations.Nullable;

/**
 * Makes TLS 1.3 engines that show this process's {@link SelfSigned} certificate and accept any. Who is at the other end is
 * settled afterwards, when it proves the job's secret over the connection's keying material.
 */
final class TlsContext {
    private static final String PROTOCOL = "TLSv1.3";
    private static final String ALIAS = "p2pcomm";
    private static final SSLContext CONTEXT = createContext();

    private TlsContext() {}

    static SSLEngine newEngine(boolean dialer) {
        SSLEngine engine = CONTEXT.createSSLEngine();
        engine.setUseClientMode(dialer);
        engine.setEnabledProtocols(new String[] {PROTOCOL});
        // The fastest of the three, and the one that every implementation has to have.
        engine.setEnabledCipherSuites(new String[] {"TLS_AES_128_GCM_SHA256"});
        return engine;
    }

    private static SSLContext createContext() {
        try {
            SSLContext context = SSLContext.getInstance(PROTOCOL);
            context.init(new KeyManager[] {new OwnKey(SelfSigned.create())}, new TrustManager[] {new AnyKey()}, null);
            return context;
        } catch (GeneralSecurityException e) {
            throw new CommException("this Java cannot do " + PROTOCOL + ": " + e.getMessage(), e);
        }
    }

    private static final class OwnKey extends X509ExtendedKeyManager {
        private final SelfSigned identity;

        OwnKey(SelfSigned identity) {
            this.identity = identity;
        }

        @Override
        public @Nullable String chooseEngineServerAlias(String type, Principal[] issuers, SSLEngine engine) {
            return type.equals(SelfSigned.KEY_TYPE) ? ALIAS : null;
        }

        @Override
        public X509Certificate[] getCertificateChain(String alias) {
            return new X509Certificate[] {identity.certificate()};
        }

        @Override
        public PrivateKey getPrivateKey(String alias) {
            return identity.key();
        }

        @Override
        public String[] getServerAliases(String type, Principal[] issuers) {
            return new String[] {ALIAS};
        }

        @Override
        public String[] getClientAliases(String type, Principal[] issuers) {
            return new String[0];
        }

        @Override
        public @Nullable String chooseServerAlias(String type, Principal[] issuers, Socket socket) {
            return null;
        }

        @Override
        public @Nullable String chooseClientAlias(String[] types, Principal[] issuers, Socket socket) {
            return null;
        }
    }

    private static final class AnyKey extends X509ExtendedTrustManager {
        @Override
        public void checkServerTrusted(X509Certificate[] chain, String type, SSLEngine engine) {}

        @Override
        public void checkServerTrusted(X509Certificate[] chain, String type, Socket socket) {}

        @Override
        public void checkServerTrusted(X509Certificate[] chain, String type) {}

        @Override
        public void checkClientTrusted(X509Certificate[] chain, String type, SSLEngine engine) {}

        @Override
        public void checkClientTrusted(X509Certificate[] chain, String type, Socket socket) {}

        @Override
        public void checkClientTrusted(X509Certificate[] chain, String type) {}

        @Override
        public X509Certificate[] getAcceptedIssuers() {
            return new X509Certificate[0];
        }
    }
}
