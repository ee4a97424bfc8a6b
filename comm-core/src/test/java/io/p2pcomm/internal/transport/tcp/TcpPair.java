package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.internal.transport.Link;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;

/** The two ends of a link on loopback, for one thread at a time to drive. */
public final class TcpPair implements AutoCloseable {
    public final SocketPoller network;
    public final Link first;
    public final Link second;
    public final List<Connection> firstEnds = new ArrayList<>();
    public final List<Connection> secondEnds = new ArrayList<>();
    private final Slabs slabs = new Slabs(3);

    public TcpPair(boolean portable, boolean encrypted, int connections) throws IOException {
        network = new SocketPoller(portable, _ -> true);
        Sockets sockets = new Sockets(network);
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (Listener listener = sockets.listen(List.of(loopback), 0)) {
            while (firstEnds.size() < connections) {
                Connection dialled = sockets.dial(new InetSocketAddress(loopback, listener.port()), 1);
                Connection accepted = null;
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
                firstEnds.add(dialled);
                secondEnds.add(accepted);
            }
        }
        first = new TcpLink(firstEnds, slabs);
        second = new TcpLink(secondEnds, slabs);
    }

    @Override
    public void close() {
        network.close();
        slabs.close();
    }
}
