package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.internal.transport.Link;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;

/** The two ends of a connection on loopback, for one thread at a time to drive. */
public final class TcpPair implements AutoCloseable {
    public final SocketPoller network;
    public final Link first;
    public final Link second;
    public final Connection dialled;
    public Connection accepted;
    private final Slabs slabs = new Slabs(3);

    public TcpPair(boolean portable, boolean encrypted) throws IOException {
        network = new SocketPoller(portable, _ -> true);
        Sockets sockets = new Sockets(network);
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (Listener listener = sockets.listen(List.of(loopback), 0)) {
            dialled = sockets.dial(new InetSocketAddress(loopback, listener.port()));
            while (accepted == null || !dialled.isEstablished()) {
                network.poll(1_000_000);
                accepted = accepted == null ? listener.accept() : accepted;
            }
            if (encrypted) {
                dialled.startTls(true);
                accepted.startTls(false);
                while (dialled.binding() == null || accepted.binding() == null) {
                    network.poll(1_000_000);
                }
            }
            first = new TcpLink(dialled, slabs);
            second = new TcpLink(accepted, slabs);
        }
    }

    @Override
    public void close() {
        network.close();
        slabs.close();
    }
}
