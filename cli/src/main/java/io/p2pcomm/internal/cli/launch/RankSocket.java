package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.launcher.LauncherChannel;
import io.p2pcomm.internal.launcher.LauncherMessage;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The launcher's end of its channel with one rank. It is a Unix socket, whose file only the user may open, and which is removed as
 * soon as the rank has connected. Nothing here blocks. Not thread-safe.
 */
final class RankSocket implements AutoCloseable {
    /** A container's temporary folder may be read-only, and the path of a socket has to be short. */
    private static final List<Path> FOLDERS = List.of(
            Path.of(System.getProperty("java.io.tmpdir")).toAbsolutePath(), Path.of("/dev/shm"), Path.of("/tmp"));

    private final Path path;
    private final ServerSocketChannel listener;
    private final List<LauncherMessage> early = new ArrayList<>();
    private @Nullable LauncherChannel channel;
    private boolean acceptFailed;

    private RankSocket(Path path) throws IOException {
        this.path = path;
        this.listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
        try {
            listener.bind(UnixDomainSocketAddress.of(path)).configureBlocking(false);
            Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rw-------"));
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    /** Empty if no folder takes the socket's file. */
    static Optional<RankSocket> listen(String name) {
        for (Path folder : FOLDERS) {
            try {
                return Optional.of(new RankSocket(folder.resolve(name)));
            } catch (IOException _) {
                // The next folder may do.
            }
        }
        return Optional.empty();
    }

    Path path() {
        return path;
    }

    void send(LauncherMessage message) {
        if (channel != null) {
            channel.send(message);
        } else {
            early.add(message);
        }
    }

    /** Passes on all that the rank has said, also if it has ended since. */
    void poll(Consumer<LauncherMessage> messages) {
        if (channel == null) {
            accept();
        }
        if (channel != null) {
            channel.receive(messages);
            var _ = channel.flush();
        }
    }

    /** Whether the rank may have said more than has been passed on, as it has connected and could not be accepted. */
    boolean mayHaveMissedMessages() {
        return acceptFailed;
    }

    private void accept() {
        try {
            SocketChannel accepted = listener.accept();
            acceptFailed = false;
            if (accepted != null) {
                channel = new LauncherChannel(accepted);
                stopListening();
                early.forEach(channel::send);
                early.clear();
            }
        } catch (IOException _) {
            // There is no descriptor to spare. The next poll tries again.
            acceptFailed = true;
        }
    }

    private void stopListening() {
        try (ServerSocketChannel _ = listener) {
            Files.deleteIfExists(path);
        } catch (IOException _) {
            // The file leads nowhere now.
        }
    }

    @Override
    public void close() {
        stopListening();
        if (channel != null) {
            channel.close();
        }
    }
}
