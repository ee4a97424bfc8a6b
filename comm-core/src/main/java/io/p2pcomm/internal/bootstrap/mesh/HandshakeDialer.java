package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.mesh.Handshake.Refused;
import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The dialing side of the {@link Handshake} at one address. After a failure it pauses and dials again. It never blocks;
 * the thread that polls the network calls {@link #advance}.
 */
final class HandshakeDialer {
    private static final long FIRST_PAUSE_NANOS = Duration.ofMillis(5).toNanos();
    private static final long LONGEST_PAUSE_NANOS = Duration.ofMillis(250).toNanos();
    private static final long BUSY_LISTENER_NANOS = Duration.ofSeconds(2).toNanos();
    private static final String NO_ANSWER = "no answer";

    private final JoinAttempt attempt;
    private final InetSocketAddress address;
    private final Hello hello;
    private long dialAtNanos;
    private long pauseNanos = FIRST_PAUSE_NANOS;
    private @Nullable Connection connection;
    private byte[] challenge = {};
    private byte[] response = {};
    private String failure = "";
    private @Nullable HandshakeResult refusal;

    HandshakeDialer(JoinAttempt attempt, InetSocketAddress address, Hello hello, long dialAtNanos) {
        this.attempt = attempt;
        this.address = address;
        this.hello = hello;
        this.dialAtNanos = dialAtNanos;
    }

    void dialIfDue(long nowNanos) {
        if (connection == null && nowNanos - dialAtNanos >= 0) {
            connection = attempt.dial(address);
            dialAtNanos = nowNanos;
        }
    }

    /** Hands over the connection once it has been welcomed. */
    @Nullable
    Connection advance(long nowNanos) {
        Connection current = connection;
        if (current == null) {
            return null;
        }
        try {
            byte[] message = current.receive(Handshake.LIMIT_BYTES);
            Signer signer = attempt.signer().within(current);
            if (message != null && !awaitsResult() && !current.usesTls()) {
                challenge = message;
                respond(current, signer);
            } else if (!awaitsResult() && current.binding() != null) {
                respond(current, signer);
            } else if (message != null) {
                Handshake.requireWelcome(signer, challenge, response, message);
                forget();
                return current;
            } else if (current.ended()) {
                retry(current.whyEnded(), nowNanos);
            } else if (!awaitsResult() && nowNanos - dialAtNanos > HandshakeAcceptor.PATIENCE.toNanos()) {
                // After the response there is no such limit: the listener may have admitted this rank, and would take a
                // closed connection for its death.
                retry(NO_ANSWER, nowNanos);
            }
        } catch (Refused refused) {
            refuse(refused.result(), nowNanos);
        } catch (ProtocolException e) {
            refuse(HandshakeResult.NOT_OURS, nowNanos);
        }
        return null;
    }

    private void respond(Connection current, Signer signer) throws Refused {
        byte[] answer = Handshake.response(signer, challenge, hello);
        current.send(answer);
        if (Handshake.leadsToTls(signer, challenge)) {
            current.startTls(true);
        } else {
            response = answer;
        }
    }

    boolean awaitsResult() {
        return connection != null && response.length > 0;
    }

    /** Tells whether this is likely to get through, so that dialing another address would be a waste. */
    boolean isPromising(long nowNanos) {
        return awaitsResult()
                || (connection != null && connection.isEstablished() && nowNanos - dialAtNanos < BUSY_LISTENER_NANOS);
    }

    boolean hasFailed() {
        return !failure.isEmpty();
    }

    /** Tells whether something listens at the address, and has refused this rank or left it without an answer. */
    boolean wasTurnedAway() {
        return refusal != null || failure.equals(NO_ANSWER);
    }

    /** Closes the connection. A listener that may have admitted this rank is first sent the farewell, if there is one. */
    void close(byte @Nullable [] farewell) {
        if (connection != null) {
            if (farewell != null && awaitsResult()) {
                connection.send(farewell);
            }
            connection.close();
            forget();
        }
    }

    private void refuse(HandshakeResult result, long nowNanos) {
        retry(result.reason(), nowNanos);
        if (result != refusal && result.deservesWarning()) {
            attempt.warn("refused at " + endpoint() + ": " + result.reason());
        }
        refusal = result;
    }

    private void retry(String why, long nowNanos) {
        close(null);
        failure = why;
        dialAtNanos = nowNanos + pauseNanos;
        pauseNanos = Math.min(pauseNanos * 5 / 4, LONGEST_PAUSE_NANOS);
    }

    private void forget() {
        connection = null;
        response = new byte[0];
    }

    private Endpoint endpoint() {
        return Endpoint.of(address.getAddress(), address.getPort());
    }

    /** Describes the last failure. A refusal is preferred, as it explains more than the closed port that follows it. */
    @Override
    public String toString() {
        return endpoint() + ": "
                + (refusal != null ? "refused, as " + refusal.reason() : hasFailed() ? failure : NO_ANSWER);
    }
}
