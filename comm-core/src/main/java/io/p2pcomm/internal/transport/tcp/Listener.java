package io.p2pcomm.internal.transport.tcp;

import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** A listening port, on one address or several. Callers wait in the kernel's backlog until the first accept. */
public final class Listener implements AutoCloseable {
    private final Sockets sockets;
    private final List<Channel> channels = new ArrayList<>();
    private final Queue<Connection> accepted = new ArrayDeque<>();
    private @Nullable Throwable failure;

    Listener(Sockets sockets) {
        this.sockets = sockets;
    }

    void add(Channel channel) {
        channels.add(channel);
        channel.config().setAutoRead(false);
        channel.pipeline().addLast(new ChannelInboundHandlerAdapter() {
            @Override
            public void channelRead(ChannelHandlerContext context, Object child) {
                accepted.add(sockets.adopt((Channel) child));
            }

            @Override
            public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
                failure = cause;
            }
        });
    }

    public int port() {
        return ((InetSocketAddress) channels.getFirst().localAddress()).getPort();
    }

    /**
     * Returns a connection that has come in, if there is one. The caller closes it.
     *
     * @throws IOException if one could not be accepted; the listener carries on
     */
    public @Nullable Connection accept() throws IOException {
        channels.forEach(channel -> channel.config().setAutoRead(true));
        Throwable cause = failure;
        if (cause != null && accepted.isEmpty()) {
            failure = null;
            throw new IOException(Sockets.describe(cause), cause);
        }
        return accepted.poll();
    }

    /** Leaves callers in the kernel's backlog until the next accept. */
    public void pause() {
        channels.forEach(channel -> channel.config().setAutoRead(false));
    }

    /** Frees the port. */
    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // There is nothing to do about a failed close.
    public void close() {
        if (channels.isEmpty()) {
            return;
        }
        channels.forEach(Channel::close);
        channels.clear();
        accepted.forEach(Connection::close);
        accepted.clear();
        sockets.settle();
    }
}
