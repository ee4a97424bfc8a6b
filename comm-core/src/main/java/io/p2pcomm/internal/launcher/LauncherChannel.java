package io.p2pcomm.internal.launcher;

import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.function.Consumer;

/**
 * Either end of the Unix socket between a rank and its launcher. Each message is an int length and that many bytes.
 *
 * <p>Nothing here blocks, so a frozen process cannot hold up the other end, and an interrupt does not close the socket. Once the
 * other end has gone, whatever is sent is dropped. Not thread-safe.
 */
public final class LauncherChannel implements AutoCloseable {
    private final SocketChannel socket;
    private final Queue<ByteBuffer> unsent = new ArrayDeque<>();
    private final ByteBuffer length = ByteBuffer.allocate(Integer.BYTES);

    /** The body of a message while one is being read, and otherwise {@link #length}. */
    private ByteBuffer incoming = length;

    private boolean inBody;

    public LauncherChannel(SocketChannel socket) throws IOException {
        this.socket = socket;
        socket.configureBlocking(false);
    }

    public void send(LauncherMessage message) {
        byte[] body = message.encode();
        unsent.add(ByteBuffer.allocate(Integer.BYTES + body.length)
                .putInt(body.length)
                .put(body)
                .flip());
        var _ = flush();
    }

    /** Writes what the socket has room for, and returns whether that was all. What is written outlasts this process. */
    public boolean flush() {
        try {
            for (ByteBuffer next; (next = unsent.peek()) != null; unsent.remove()) {
                socket.write(next);
                if (next.hasRemaining()) {
                    return false;
                }
            }
        } catch (IOException _) {
            // The other end has gone. Its last messages can still be received.
            unsent.clear();
        }
        return true;
    }

    /** Passes on all the messages that have come. */
    public void receive(Consumer<LauncherMessage> messages) {
        try {
            while (socket.isOpen() && socket.read(incoming) > 0) {
                if (incoming.hasRemaining()) {
                    continue;
                }
                inBody = !inBody;
                if (inBody) {
                    incoming = ByteBuffer.allocate(checked(length.getInt(0)));
                } else {
                    byte[] body = incoming.array();
                    incoming = length.clear();
                    messages.accept(LauncherMessage.decode(body));
                }
            }
        } catch (IOException _) {
            close();
        }
    }

    private static int checked(int bytes) throws ProtocolException {
        if (bytes <= 0 || bytes > LauncherMessage.MAX_BYTES) {
            throw new ProtocolException("a message of " + bytes + " bytes");
        }
        return bytes;
    }

    @Override
    public void close() {
        try {
            socket.close();
        } catch (IOException _) {
            // The descriptor is given back all the same.
        }
    }
}
