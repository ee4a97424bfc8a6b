package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.internal.bootstrap.Handshake.Refused;
import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** The dialing side of the handshake, at one address, tried again after each failure. */
final class Call {
    private static final long FIRST_PAUSE_NANOS = Duration.ofMillis(5).toNanos();
    private static final long LONGEST_PAUSE_NANOS = Duration.ofMillis(250).toNanos();
    private static final long BUSY_LISTENER_NANOS = Duration.ofSeconds(2).toNanos();

    private final Attempt attempt;
    private final InetSocketAddress address;
    private final Hello hello;
    private long dialAtNanos;
    private long pauseNanos = FIRST_PAUSE_NANOS;
    private @Nullable Connection connection;
    private byte[] challenge = {};
    private byte[] response = {};
    private String failure = "";
    private @Nullable Verdict refusal;

    Call(Attempt attempt, InetSocketAddress address, Hello hello, long dialAtNanos) {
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
            if (message != null && !awaitsVerdict()) {
                challenge = message;
                response = Handshake.response(attempt.signer(), challenge, hello);
                current.send(response);
            } else if (message != null) {
                Handshake.requireWelcome(attempt.signer(), challenge, response, message);
                forget();
                return current;
            } else if (current.ended()) {
                retry(current.whyEnded(), nowNanos);
            } else if (!awaitsVerdict() && nowNanos - dialAtNanos > Acceptor.PATIENCE.toNanos()) {
                // Not once we have responded: the listener may have let us in, and would take a close for our death.
                retry("no answer", nowNanos);
            }
        } catch (Refused refused) {
            refuse(refused.verdict(), nowNanos);
        } catch (ProtocolException e) {
            refuse(Verdict.NOT_OURS, nowNanos);
        }
        return null;
    }

    boolean awaitsVerdict() {
        return connection != null && response.length > 0;
    }

    /** Tells whether this is likely to get through, so that dialing another address would be a waste. */
    boolean isPromising(long nowNanos) {
        return awaitsVerdict()
                || (connection != null && connection.isEstablished() && nowNanos - dialAtNanos < BUSY_LISTENER_NANOS);
    }

    boolean hasFailed() {
        return !failure.isEmpty();
    }

    /** Hangs up. A listener that may have let us in is first given the farewell, if there is one. */
    void close(byte @Nullable [] farewell) {
        if (connection != null) {
            if (farewell != null && awaitsVerdict()) {
                connection.send(farewell);
            }
            connection.close();
            forget();
        }
    }

    private void refuse(Verdict verdict, long nowNanos) {
        retry(verdict.reason(), nowNanos);
        if (verdict != refusal && verdict.deservesWarning()) {
            attempt.warn("refused at " + endpoint() + ": " + verdict.reason());
        }
        refusal = verdict;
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

    /** Says how it went. A refusal says more than the closed port that is left once the refuser has given up. */
    @Override
    public String toString() {
        return endpoint() + ": "
                + (refusal != null ? "refused, as " + refusal.reason() : hasFailed() ? failure : "no answer");
    }
}
