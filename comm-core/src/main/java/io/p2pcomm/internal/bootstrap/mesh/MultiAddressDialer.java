package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Reaches one listener at whichever of its addresses works. The addresses are dialed in order and a moment apart, so one
 * that swallows packets or leads to somebody else costs only that moment.
 */
public final class MultiAddressDialer implements AutoCloseable {
    private static final long STAGGER_NANOS = Duration.ofMillis(150).toNanos();

    private final List<HandshakeDialer> dialers = new ArrayList<>();

    public MultiAddressDialer(JoinAttempt attempt, List<InetSocketAddress> addresses, Hello hello) {
        long nowNanos = System.nanoTime();
        for (InetSocketAddress address : addresses) {
            dialers.add(new HandshakeDialer(attempt, address, hello, nowNanos + dialers.size() * STAGGER_NANOS));
        }
    }

    /** Handles whatever has arrived since the last call, and hands over the first connection that is welcomed. */
    public @Nullable Connection advance(long nowNanos) {
        boolean promising = false;
        for (HandshakeDialer dialer : dialers) {
            Connection connection = dialer.advance(nowNanos);
            if (connection != null) {
                close();
                return connection;
            }
            // One that has failed before may fail for ever, and must not hold up the rest.
            promising |= dialer.isPromising(nowNanos) && !dialer.hasFailed();
        }
        for (int i = 0; i < dialers.size() && !promising; i++) {
            dialers.get(i).dialIfDue(nowNanos);
        }
        return null;
    }

    public boolean awaitsResult() {
        return dialers.stream().anyMatch(HandshakeDialer::awaitsResult);
    }

    public boolean hasFailedEverywhere() {
        return dialers.stream().allMatch(HandshakeDialer::hasFailed);
    }

    public boolean wasTurnedAway() {
        return dialers.stream().anyMatch(HandshakeDialer::wasTurnedAway);
    }

    /** Hangs up, with a last message for a listener that may have let us in already. */
    public void leave(byte[] farewell) {
        dialers.forEach(dialer -> dialer.close(farewell));
    }

    @Override
    public void close() {
        dialers.forEach(dialer -> dialer.close(null));
    }

    /** Says how it went at each address. */
    @Override
    public String toString() {
        return dialers.stream().map(HandshakeDialer::toString).collect(Collectors.joining(", "));
    }
}
