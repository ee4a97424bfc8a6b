package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.Durations;
import io.p2pcomm.internal.bootstrap.mesh.Handshake.Refused;
import io.p2pcomm.internal.transport.tcp.Connection;
import io.p2pcomm.internal.transport.tcp.Listener;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * The listening side of the {@link Handshake}: it challenges whoever connects, and drops all but the ranks that its
 * {@link Admission} wants. It never blocks; the thread that polls the network calls {@link #advance}.
 */
public final class HandshakeAcceptor implements AutoCloseable {
    public static final Duration PATIENCE = Duration.ofSeconds(10);
    /** How many unproven connections are kept beyond one for each rank. */
    public static final int SPARE_CONNECTIONS = 128;

    /** Decides which of the dialers that have proved the secret are let in. */
    public interface Admission {
        HandshakeResult judge(Hello hello);

        /** Takes over the connection of a dialer that was welcomed. */
        void admit(Hello hello, Connection connection);
    }

    @SuppressWarnings("ArrayRecordComponent") // These are never compared.
    private record Unproven(Connection connection, String host, byte[] challenge, long sinceNanos) {}

    private final Listener listener;
    private final Signer signer;
    private final int worldSize;
    private final RefusalLog refusals = new RefusalLog();
    private final Deque<Unproven> unproven = new ArrayDeque<>();
    private Admission admission;
    private int mostUnproven;

    /** Takes over the listener. */
    public HandshakeAcceptor(Listener listener, Signer signer, int worldSize, Admission admission) {
        this.listener = listener;
        this.signer = signer;
        this.worldSize = worldSize;
        this.admission = admission;
        this.mostUnproven = worldSize + SPARE_CONNECTIONS;
    }

    /** Drops the dialers that have yet to answer. New ones wait in the kernel until the next {@link #advance}. */
    void pause() {
        unproven.forEach(dialer -> dialer.connection.close());
        unproven.clear();
        listener.pause();
    }

    /** Has another admission judge from now on, which expects this many connections. */
    void admitBy(Admission next, int connections) {
        admission = next;
        mostUnproven = connections + SPARE_CONNECTIONS;
    }

    public RefusalLog refusals() {
        return refusals;
    }

    /** Handles whatever has arrived since the last call. */
    public void advance(long nowNanos) {
        unproven.removeIf(dialer -> finish(dialer, nowNanos));
        try {
            for (Connection connection; (connection = listener.accept()) != null; ) {
                if (unproven.size() >= mostUnproven) {
                    dropOldest();
                }
                Unproven dialer =
                        new Unproven(connection, connection.remoteHost(), Handshake.challenge(signer), nowNanos);
                connection.send(dialer.challenge);
                unproven.add(dialer);
            }
        } catch (IOException e) {
            if (!unproven.isEmpty()) {
                dropOldest();
            } else if (DescriptorLimit.ranOut(e)) {
                throw DescriptorLimit.noSocket(worldSize, e);
            }
        }
    }

    /** Reads from a dialer, and returns whether it has now been admitted or dropped. */
    private boolean finish(Unproven dialer, long nowNanos) {
        try {
            byte[] response = dialer.connection.receive(Handshake.LIMIT_BYTES);
            if (response != null && !dialer.connection.usesTls() && Handshake.leadsToTls(signer, response)) {
                dialer.connection.startTls(false);
                return false;
            }
            if (response != null) {
                answer(dialer, response);
            } else if (dialer.connection.ended()) {
                dialer.connection.close();
            } else if (nowNanos - dialer.sinceNanos > PATIENCE.toNanos()) {
                drop(dialer, "it did not answer within " + Durations.format(PATIENCE));
            } else {
                return false;
            }
        } catch (ProtocolException e) {
            drop(dialer, HandshakeResult.NOT_OURS.reason());
        }
        return true;
    }

    private void answer(Unproven dialer, byte[] response) {
        Signer bound = signer.within(dialer.connection);
        HandshakeResult result;
        try {
            Hello hello = Handshake.verify(bound, dialer.challenge, response);
            result = admission.judge(hello);
            if (result == HandshakeResult.WELCOME) {
                dialer.connection.send(Handshake.welcome(bound, dialer.challenge, response));
                admission.admit(hello, dialer.connection);
                return;
            }
        } catch (Refused refused) {
            result = refused.result();
        }
        Integer rank = result == HandshakeResult.NOT_OURS ? null : Handshake.claimedRank(response);
        refusals.add((rank == null || rank < 0 ? "a connection" : "rank " + rank) + " from " + dialer.host, result);
        dialer.connection.send(Handshake.refusal(result));
        dialer.connection.close();
    }

    /** Makes room in a flood of connections. If the oldest was a real rank, it dials again. */
    private void dropOldest() {
        drop(unproven.removeFirst(), "too many connections had yet to answer");
    }

    private void drop(Unproven dialer, String reason) {
        refusals.addStranger("a connection from " + dialer.host, reason);
        dialer.connection.close();
    }

    @Override
    public void close() {
        pause();
        listener.close();
    }
}
