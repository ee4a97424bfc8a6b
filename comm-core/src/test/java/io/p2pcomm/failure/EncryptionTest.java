package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two ranks whose one connection passes through a relay on loopback, which sees and may alter every byte. */
class EncryptionTest {
    private static final byte[] MARK = "a payload that nobody else should read".getBytes(StandardCharsets.US_ASCII);

    private final ByteArrayOutputStream seen = new ByteArrayOutputStream();
    private final AtomicBoolean altersNext = new AtomicBoolean();
    private final List<Closeable> sockets = new CopyOnWriteArrayList<>();

    @AfterEach
    void closeRelay() throws IOException {
        for (Closeable socket : sockets) {
            socket.close();
        }
    }

    /** Rank 0 advertises the relay in place of its own port. */
    private Job joinThroughRelay(boolean encrypted) throws IOException {
        ServerSocket relay = new ServerSocket(0, 5, InetAddress.getLoopbackAddress());
        sockets.add(relay);
        List<String> free = Joiner.freeAddresses(2);
        int port = Endpoint.parse(free.getFirst()).port();
        Thread.ofPlatform().daemon().start(() -> relay(relay, port));
        String advertised = "127.0.0.1:" + relay.getLocalPort();
        Setup setup = Link.TCP.setup().and(builder -> builder.encrypt(encrypted));
        Job job = Job.of(2);
        List.of(
                        GrowTest.join(
                                job.rank(0),
                                free.getLast(),
                                0,
                                2,
                                setup.and(builder -> builder.ports(port, port).advertise(advertised))),
                        GrowTest.join(job.rank(1), free.getLast(), 1, 2, setup))
                .forEach(Call::get);
        return job;
    }

    private void relay(ServerSocket relay, int port) {
        try {
            Socket dialer = relay.accept();
            Socket listener = new Socket(InetAddress.getLoopbackAddress(), port);
            sockets.addAll(List.of(dialer, listener));
            Thread.ofPlatform().daemon().start(() -> pass(listener, dialer));
            pass(dialer, listener);
        } catch (IOException _) {
            // The test is over.
        }
    }

    /** Passes the end of the stream on too, also where that is a reset, as from a rank that closes with data unread. */
    private void pass(Socket from, Socket to) {
        byte[] bytes = new byte[1 << 16];
        try (Closeable _ = to::shutdownOutput) {
            for (int length; (length = from.getInputStream().read(bytes)) > 0; ) {
                if (length > 1000 && altersNext.getAndSet(false)) {
                    bytes[length / 2] ^= 1;
                }
                seen.write(bytes, 0, length);
                to.getOutputStream().write(bytes, 0, length);
            }
        } catch (IOException _) {
            // As above.
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMarkedPayloadIsOnTheWireOnlyWithoutEncryption(boolean encrypted) throws IOException {
        try (Job job = joinThroughRelay(encrypted)) {
            job.run(seat -> {
                byte[] payload = seat.comm().rank() == 1 ? MARK : new byte[MARK.length];
                seat.comm().broadcast(CommBuffer.of(payload), 1);
                assertArrayEquals(MARK, payload);
            });
            assertEquals(
                    !encrypted,
                    seen.toString(StandardCharsets.ISO_8859_1).contains(new String(MARK, StandardCharsets.US_ASCII)));
            job.run(seat -> new Traffic(seat.comm(), 1, true).allreduce(1 << 20));
            job.run(Seat::shutDown);
        }
    }

    @Test
    void anAlteredByteFailsTheJobAndNamesTheLink() throws IOException {
        try (Job job = joinThroughRelay(true)) {
            altersNext.set(true);
            List<Call<Void>> calls = job.start(seat -> {
                new Traffic(seat.comm(), 1, false).broadcast(4000, 1);
                seat.comm().barrier();
            });
            calls.getFirst().blames(1, "altered on the way");
            calls.getLast().fails(PeerFailedException.class);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void ranksThatDisagreeRefuseEachOtherByName(int encrypting) throws IOException {
        Joiner.warmUp();
        List<String> peers = Joiner.freeAddresses(2);
        try (Joiner first = Joiner.ofPeers(peers, 0, Joiner.impatient().encrypt(encrypting == 0));
                Joiner second = Joiner.ofPeers(peers, 1, Joiner.impatient().encrypt(encrypting == 1))) {
            Joiner.assertMentions(first.failure(CommTimeoutException.class), "rank 1", "P2PCOMM_ENCRYPT");
            Joiner.assertMentions(second.failure(CommTimeoutException.class), "rank 0", "P2PCOMM_ENCRYPT");
        }
    }
}
