package io.p2pcomm.internal.transport.tcp;

import io.netty.channel.Channel;
import io.netty.channel.ChannelConfig;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelOption;
import io.netty.channel.epoll.EpollChannelOption;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.socket.nio.NioChannelOption;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.Supplier;
import jdk.net.ExtendedSocketOptions;

/** Opens the sockets with which a rank joins its job. Like its {@link SocketPoller}, it needs the rank's lock. */
public final class Sockets {
    private static final int READ_BYTES = 16 * 1024;

    /** As many unanswered probes as Linux allows: it is for the init timeout to give a peer up. */
    private static final int MOST_PROBES = 127;

    private final SocketPoller network;
    private final ByteBuffer scratch = ByteBuffer.allocateDirect(READ_BYTES);

    public Sockets(SocketPoller network) {
        this.network = network;
    }

    /**
     * Starts to connect. A connection that cannot be made has {@linkplain Connection#ended ended}.
     *
     * @param probeSeconds how long the connection may be idle, while it waits for a late rank, before the kernel sends a
     *     probe, which keeps a firewall from forgetting it
     * @throws IOException if there is no socket to be had
     */
    public Connection dial(InetSocketAddress address, int probeSeconds) throws IOException {
        Channel channel = open(() -> network.usesEpoll() ? new EpollSocketChannel() : new NioSocketChannel());
        channel.config().setConnectTimeoutMillis(0);
        // Otherwise this socket's ephemeral port could keep a rank that starts later from listening on it.
        channel.config().setOption(ChannelOption.SO_REUSEADDR, true);
        keepAlive(channel.config(), probeSeconds);
        Connection connection = adopt(channel);
        connection.connect(address);
        return connection;
    }

    private void keepAlive(ChannelConfig config, int seconds) {
        config.setOption(ChannelOption.SO_KEEPALIVE, true);
        if (network.usesEpoll()) {
            config.setOption(EpollChannelOption.TCP_KEEPIDLE, seconds);
            config.setOption(EpollChannelOption.TCP_KEEPINTVL, seconds);
            config.setOption(EpollChannelOption.TCP_KEEPCNT, MOST_PROBES);
        } else {
            config.setOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPIDLE), seconds);
            config.setOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPINTERVAL), seconds);
            config.setOption(NioChannelOption.of(ExtendedSocketOptions.TCP_KEEPCOUNT), MOST_PROBES);
        }
    }

    /**
     * Listens on one port (0: any) at each of the addresses.
     *
     * @throws BindException if the port or an address cannot be had
     */
    public Listener listen(List<InetAddress> addresses, int port) throws IOException {
        Listener listener = new Listener(this);
        try {
            for (InetAddress address : addresses) {
                Channel channel =
                        open(() -> network.usesEpoll() ? new EpollServerSocketChannel() : new NioServerSocketChannel());
                listener.add(channel);
                register(channel);
                port = bind(channel, new InetSocketAddress(address, port));
            }
            return listener;
        } catch (IOException e) {
            listener.close();
            throw e;
        }
    }

    private int bind(Channel channel, InetSocketAddress address) throws BindException {
        ChannelFuture bound = channel.bind(address);
        while (!bound.isDone()) {
            network.poll(0);
        }
        if (!bound.isSuccess()) {
            throw new BindException(describe(bound.cause()));
        }
        return ((InetSocketAddress) channel.localAddress()).getPort();
    }

    Connection adopt(Channel channel) {
        Connection connection = new Connection(channel, new ScratchReads(channel, scratch));
        register(channel);
        return connection;
    }

    /** Lets the sockets that were just closed go: NIO keeps them until its next selection. */
    void settle() {
        network.poll(0);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failure closes the channel, which fails its next use.
    private void register(Channel channel) {
        network.loop().register(channel);
    }

    private static Channel open(Supplier<Channel> factory) throws IOException {
        try {
            return factory.get();
        } catch (ChannelException e) {
            throw new IOException(describe(e), e);
        }
    }

    /** Returns the system's own words for a failure, without the call and the address that Netty puts around them. */
    static String describe(Throwable failure) {
        Throwable root = failure;
        while (root.getCause() != null) {
            root = root.getCause();
        }
        String message = root.getMessage();
        return message == null
                ? root.getClass().getSimpleName()
                : message.replaceFirst("^\\w+\\(.*\\) failed[^:]*: ", "");
    }
}
