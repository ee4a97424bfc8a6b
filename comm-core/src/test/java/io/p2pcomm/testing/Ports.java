package io.p2pcomm.testing;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Ports for tests that have to name one before a rank listens on it. Each stays bound, until this JVM ends, to a socket
 * that never listens. The kernel therefore gives it to nobody who asks for any port, and refuses connections to it, but a
 * listener that names it gets it, since both sockets have {@code SO_REUSEADDR}.
 */
public final class Ports {
    private static final Queue<SocketChannel> HOLDERS = new ConcurrentLinkedQueue<>();

    private Ports() {}

    public static int reserve() throws IOException {
        SocketChannel holder = SocketChannel.open();
        HOLDERS.add(holder);
        holder.setOption(StandardSocketOptions.SO_REUSEADDR, true).bind(new InetSocketAddress(0));
        return holder.socket().getLocalPort();
    }

    /** Returns loopback addresses with a reserved port each. */
    public static List<String> reserveAddresses(int count) throws IOException {
        List<String> addresses = new ArrayList<>();
        while (addresses.size() < count) {
            addresses.add("127.0.0.1:" + reserve());
        }
        return List.copyOf(addresses);
    }

    /** For scripts: prints a port, and holds it until standard input ends. */
    public static void main(String[] args) throws IOException {
        System.out.println(reserve());
        System.in.readAllBytes();
    }
}
