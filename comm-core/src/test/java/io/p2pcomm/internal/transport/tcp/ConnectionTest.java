package io.p2pcomm.internal.transport.tcp;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ConnectionTest {
    private static final long POLL_NANOS = 1_000_000;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void handsOverWhatFollowsTheLastMessageAndTheEndOfTheStream(boolean portable) throws IOException {
        Thread self = Thread.currentThread();
        try (SocketPoller network = new SocketPoller(portable, self::equals);
                ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Connection connection = new Sockets(network).dial((InetSocketAddress) server.getLocalSocketAddress(), 1);
            try (Socket peer = server.accept()) {
                peer.getOutputStream().write(new byte[] {0, 0, 0, 2, 7, 8, -1, -2, -3, -4, -5});
            }
            assertNull(connection.receive(100));
            while (!connection.ended()) {
                network.poll(POLL_NANOS);
            }
            assertArrayEquals(new byte[] {7, 8}, connection.receive(100));
            Channel channel = connection.detach();
            assertArrayEquals(new byte[] {-1, -2, -3, -4, -5}, connection.unread());
            assertTrue(channel.isOpen());
            assertNull(channel.pipeline().first());
            assertTrue(channel.config().getOption(ChannelOption.TCP_NODELAY));
            assertFalse(channel.config().isAutoClose());
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void stopsReadingFromAPeerThatRunsAhead(boolean portable) throws IOException {
        Thread self = Thread.currentThread();
        try (SocketPoller network = new SocketPoller(portable, self::equals);
                ServerSocketChannel server =
                        ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            Connection connection = new Sockets(network).dial((InetSocketAddress) server.getLocalAddress(), 1);
            try (SocketChannel peer = server.accept()) {
                peer.configureBlocking(false);
                assertNull(connection.receive(100));
                for (int i = 0; i < 50; i++) {
                    peer.write(ByteBuffer.allocate(64 * 1024));
                    network.poll(POLL_NANOS);
                }
                int held = connection.unread().length;
                assertTrue(held > 0 && held <= 32 * 1024, held + " bytes held");
            }
        }
    }
}
