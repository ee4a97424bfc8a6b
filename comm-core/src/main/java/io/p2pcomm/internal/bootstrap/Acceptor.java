package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.internal.bootstrap.Handshake.Refused;
import io.p2pcomm.internal.transport.tcp.Connection;
import io.p2pcomm.internal.transport.tcp.Listener;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;

/** The listening side of the handshake: challenges whoever connects, and drops all but the ranks that are wanted. */
final class Acceptor implements AutoCloseable {
    static final Duration PATIENCE = Duration.ofSeconds(10);
    /** How many unproven connections are kept beyond one for each rank. */
    static final int SPARE_CALLERS = 128;

    /** Decides about dialers that know the secret. */
    interface Host {
        Verdict judge(Hello hello);

        /** Takes over the connection of a dialer that was welcomed. */
        void admit(Hello hello, Connection connection);
    }

    @SuppressWarnings("ArrayRecordComponent") // Callers are never compared.
    private record Caller(Connection connection, String host, byte[] challenge, long sinceNanos) {}

    private final Listener listener;
    private final Signer signer;
    private final int worldSize;
    private final Host host;
    private final Refusals refusals = new Refusals();
    private final Deque<Caller> callers = new ArrayDeque<>();

    /** Takes over the listener. */
    Acceptor(Listener listener, Signer signer, int worldSize, Host host) {
        this.listener = listener;
        this.signer = signer;
        this.worldSize = worldSize;
        this.host = host;
    }

    Refusals refusals() {
        return refusals;
    }

    /** Deals with what the last poll brought. */
    void advance(long nowNanos) {
        callers.removeIf(caller -> finish(caller, nowNanos));
        try {
            for (Connection connection; (connection = listener.accept()) != null; ) {
                if (callers.size() >= worldSize + SPARE_CALLERS) {
                    dropOldest();
                }
                Caller caller = new Caller(connection, connection.remoteHost(), Handshake.challenge(signer), nowNanos);
                connection.send(caller.challenge);
                callers.add(caller);
            }
        } catch (IOException e) {
            if (!callers.isEmpty()) {
                dropOldest();
            } else if (Descriptors.ranOut(e)) {
                throw Descriptors.noSocket(worldSize, e);
            }
        }
    }

    /** Returns whether the caller is done with, one way or the other. */
    private boolean finish(Caller caller, long nowNanos) {
        try {
            byte[] response = caller.connection.receive(Handshake.LIMIT_BYTES);
            if (response != null) {
                answer(caller, response);
            } else if (caller.connection.ended()) {
                caller.connection.close();
            } else if (nowNanos - caller.sinceNanos > PATIENCE.toNanos()) {
                drop(caller, "it did not answer within " + Durations.format(PATIENCE));
            } else {
                return false;
            }
        } catch (ProtocolException e) {
            drop(caller, Verdict.NOT_OURS.reason());
        }
        return true;
    }

    private void answer(Caller caller, byte[] response) {
        Verdict verdict;
        try {
            Hello hello = Handshake.verify(signer, caller.challenge, response);
            verdict = host.judge(hello);
            if (verdict == Verdict.WELCOME) {
                caller.connection.send(Handshake.welcome(signer, caller.challenge, response));
                host.admit(hello, caller.connection);
                return;
            }
        } catch (Refused refused) {
            verdict = refused.verdict();
        }
        Integer rank = verdict == Verdict.NOT_OURS ? null : Handshake.claimedRank(response);
        refusals.add((rank == null ? "a connection" : "rank " + rank) + " from " + caller.host, verdict);
        caller.connection.send(Handshake.refusal(verdict));
        caller.connection.close();
    }

    /** A rank that is dropped dials again. */
    private void dropOldest() {
        drop(callers.removeFirst(), "too many connections had yet to answer");
    }

    private void drop(Caller caller, String reason) {
        refusals.addStranger("a connection from " + caller.host, reason);
        caller.connection.close();
    }

    @Override
    public void close() {
        callers.forEach(caller -> caller.connection.close());
        callers.clear();
        listener.close();
    }
}
