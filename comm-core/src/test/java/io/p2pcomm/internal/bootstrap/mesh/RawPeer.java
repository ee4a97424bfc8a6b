package io.p2pcomm.internal.bootstrap.mesh;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.bootstrap.Joiner;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** A dialer on a plain socket, for doing what no real rank would, or stopping where a test wants. */
public final class RawPeer implements AutoCloseable {
    private final Socket socket;

    /** Connects, waiting for the test's listener to come up. */
    public RawPeer(String address) throws IOException, InterruptedException {
        InetSocketAddress target = Endpoint.parse(address).sockets().getFirst();
        Socket connected = null;
        for (int tries = 0; connected == null; tries++) {
            try {
                connected = new Socket(target.getAddress(), target.getPort());
            } catch (ConnectException e) {
                assertTrue(tries < 3000, "nothing listens at " + address);
                Thread.sleep(10);
            }
        }
        socket = connected;
        socket.setSoTimeout(30_000);
    }

    /** Passes the handshake as rank {@code from} of a peer list. */
    public static RawPeer joined(List<String> peers, int from, int to) throws Exception {
        List<String> job = new ArrayList<>(peers);
        job.addFirst("");
        RawPeer peer = new RawPeer(peers.get(to));
        peer.handshake(new Hello(from, to, peers.size(), Signer.digest(job)));
        return peer;
    }

    void handshake(Hello hello) throws IOException, Handshake.Refused {
        Signer signer = new Signer(Joiner.SECRET, false);
        byte[] challenge = receive();
        byte[] response = Handshake.response(signer, challenge, hello);
        send(response);
        Handshake.requireWelcome(signer, challenge, response, receive());
    }

    public void write(byte[] bytes) throws IOException {
        socket.getOutputStream().write(bytes);
    }

    public void send(byte[] message) throws IOException {
        write(ByteBuffer.allocate(4 + message.length)
                .putInt(message.length)
                .put(message)
                .array());
    }

    public byte[] receive() throws IOException {
        DataInputStream in = new DataInputStream(socket.getInputStream());
        return in.readNBytes(in.readInt());
    }

    /** Returns once the other end has hung up, and throws if it never does. */
    public void awaitDrop() throws IOException {
        try {
            socket.getInputStream().readAllBytes();
        } catch (SocketException reset) {
            // A close with our bytes unread.
        }
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }
}
