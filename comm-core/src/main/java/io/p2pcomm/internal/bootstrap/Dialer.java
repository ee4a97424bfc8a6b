package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Reaches one listener at whichever of its addresses works. They are started in order, a moment apart, so one that
 * swallows packets or leads to somebody else costs only that moment.
 */
final class Dialer implements AutoCloseable {
    private static final long STAGGER_NANOS = Duration.ofMillis(150).toNanos();

    private final List<Call> calls = new ArrayList<>();

    Dialer(Attempt attempt, List<InetSocketAddress> addresses, Hello hello) {
        long nowNanos = System.nanoTime();
        for (InetSocketAddress address : addresses) {
            calls.add(new Call(attempt, address, hello, nowNanos + calls.size() * STAGGER_NANOS));
        }
    }

    /** Deals with what the last poll brought, and hands over the first connection that is welcomed. */
    @Nullable
    Connection advance(long nowNanos) {
        boolean promising = false;
        for (Call call : calls) {
            Connection connection = call.advance(nowNanos);
            if (connection != null) {
                close();
                return connection;
            }
            // One that has failed before may fail for ever, and must not hold up the rest.
            promising |= call.isPromising(nowNanos) && !call.hasFailed();
        }
        for (int i = 0; i < calls.size() && !promising; i++) {
            calls.get(i).dialIfDue(nowNanos);
        }
        return null;
    }

    boolean awaitsVerdict() {
        return calls.stream().anyMatch(Call::awaitsVerdict);
    }

    boolean hasFailedEverywhere() {
        return calls.stream().allMatch(Call::hasFailed);
    }

    /** Hangs up, with a last message for a listener that may have let us in already. */
    void leave(byte[] farewell) {
        calls.forEach(call -> call.close(farewell));
    }

    @Override
    public void close() {
        calls.forEach(call -> call.close(null));
    }

    /** Says how it went at each address. */
    @Override
    public String toString() {
        return calls.stream().map(Call::toString).collect(Collectors.joining(", "));
    }
}
