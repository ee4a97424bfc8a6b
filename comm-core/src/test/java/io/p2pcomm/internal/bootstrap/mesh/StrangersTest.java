package io.p2pcomm.internal.bootstrap.mesh;

import static io.p2pcomm.internal.bootstrap.Joiner.assertJoined;
import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static io.p2pcomm.internal.bootstrap.Joiner.impatient;
import static io.p2pcomm.internal.bootstrap.Joiner.options;
import static io.p2pcomm.testing.Ports.reserveAddresses;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.Job;
import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.internal.transport.tcp.Listener;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import io.p2pcomm.internal.transport.tcp.Sockets;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.IntFunction;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StrangersTest {
    @BeforeAll
    static void warmUp() {
        Joiner.warmUp();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void strangersAreDroppedAndTheJobJoins(boolean atRendezvous) throws Exception {
        List<String> peers = reserveAddresses(2);
        IntFunction<Job> job = rank ->
                atRendezvous ? Job.of(Rendezvous.at(peers.getFirst()), rank, 2) : Job.ofPeers(peers.get(rank), peers);
        Joiner rank0 = new Joiner(job.apply(0), options());
        byte[] noise = new byte[1000];
        new Random(7).nextBytes(noise);
        for (byte[] bytes : List.of("GET / HTTP/1.1\r\n\r\n".getBytes(UTF_8), noise, new byte[4])) {
            try (RawPeer stranger = new RawPeer(peers.getFirst())) {
                stranger.write(bytes);
                stranger.awaitDrop();
            }
        }
        try (RawPeer otherJob = new RawPeer(peers.getFirst());
                RawPeer _ = new RawPeer(peers.getFirst())) {
            Hello hello = new Hello(1, atRendezvous ? Hello.RENDEZVOUS : 0, 2, Signer.digest(List.of("another")));
            assertEquals(
                    HandshakeResult.OTHER_JOB,
                    assertThrows(Handshake.Refused.class, () -> otherJob.handshake(hello))
                            .result());
            assertJoined(List.of(rank0, new Joiner(job.apply(1), options())));
        }
    }

    @Test
    void aSilentConnectionIsDroppedAtItsDeadlineAndAFloodAtOnce() throws Exception {
        Thread self = Thread.currentThread();
        try (SocketPoller network = new SocketPoller(false, self::equals)) {
            Listener listener = new Sockets(network).listen(LocalAddresses.loopback(), 0);
            String address = "127.0.0.1:" + listener.port();
            List<RawPeer> silent = new ArrayList<>();
            try (HandshakeAcceptor acceptor = new HandshakeAcceptor(listener, new Signer("s", false), 2, null)) {
                acceptor.advance(0);
                for (int i = 0; i < 2 + HandshakeAcceptor.SPARE_CONNECTIONS + 1; i++) {
                    assertEquals("", acceptor.refusals().clauses());
                    silent.add(new RawPeer(address));
                    while (network.poll(1_000_000) > 0) {
                        acceptor.advance(0);
                    }
                }
                silent.getFirst().awaitDrop();
                acceptor.advance(HandshakeAcceptor.PATIENCE.toNanos());
                assertFalse(acceptor.refusals().clauses().contains("did not answer"));
                acceptor.advance(HandshakeAcceptor.PATIENCE.toNanos() + 1);
                silent.getLast().awaitDrop();
                assertTrue(acceptor.refusals().clauses().contains("127.0.0.1: it did not answer within 10 s"));
            } finally {
                for (RawPeer peer : silent) {
                    peer.close();
                }
            }
        }
    }

    @Test
    void theTimeoutSaysWhoWasRefusedAndWhyOnBothSides() throws Exception {
        List<String> peers = reserveAddresses(2);
        try (Joiner rank0 = Joiner.ofPeers(peers, 0, impatient());
                Joiner rank1 = Joiner.ofPeers(peers, 1, impatient().secret("another"));
                RawPeer newer = new RawPeer(peers.getFirst())) {
            newer.send(ByteBuffer.wrap(newer.receive())
                    .putInt(8, Handshake.VERSION + 1)
                    .array());
            CommTimeoutException failure = rank0.failure(CommTimeoutException.class);
            assertMentions(
                    failure, "refused rank 1 from 127.0.0.1: the two have different secrets", "protocol versions");
            assertMentions(
                    rank1.failure(CommTimeoutException.class), "rank 0 at " + peers.getFirst(), "P2PCOMM_SECRET");
            assertFalse(failure.getMessage().contains(Joiner.SECRET));
        }
    }

    @Test
    void aDialerSendsNothingToAnotherServiceAndGetsInOnceItHasGone() throws Exception {
        List<String> peers;
        Joiner rank1;
        try (ServerSocket service = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            peers = List.of(
                    "127.0.0.1:" + service.getLocalPort(), reserveAddresses(1).getFirst());
            rank1 = Joiner.ofPeers(peers, 1, options());
            try (Socket client = service.accept()) {
                client.getOutputStream().write("220 mail service ready\r\n".getBytes(UTF_8));
                assertEquals(-1, client.getInputStream().read());
            }
        }
        assertJoined(List.of(Joiner.ofPeers(peers, 0, options()), rank1));
    }

    @Test
    @EnabledOnOs(value = OS.LINUX, disabledReason = "needs a second loopback address")
    void aRankListensOnlyOnItsOwnAddress() throws Exception {
        List<String> peers = reserveAddresses(2);
        try (Joiner _ = Joiner.ofPeers(peers, 0, options());
                RawPeer caller = new RawPeer(peers.getFirst())) {
            caller.receive();
            int port = Endpoint.parse(peers.getFirst()).port();
            assertDoesNotThrow(() -> new ServerSocket(port, 1, InetAddress.ofLiteral("127.0.0.2")).close());
        }
    }
}
