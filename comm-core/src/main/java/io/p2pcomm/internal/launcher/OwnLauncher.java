package io.p2pcomm.internal.launcher;

import io.p2pcomm.internal.launcher.LauncherMessage.Subject;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.ServiceLoader;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * This process's dealings with the {@code p2pcomm launch} that started it. Under any other launcher it tells nobody and hears
 * nothing. It has no thread: the process's engines poll it. Thread-safe.
 */
public final class OwnLauncher {
    /** The rank, the nonce and the socket's path, with colons between. A property does not reach the rank's children. */
    private static final String PROPERTY = "p2pcomm.launcher";

    private static final OwnLauncher OF_THIS_PROCESS = connect(System.getProperty(PROPERTY, ""));

    private final LaunchedRank self;
    private final @Nullable LauncherChannel channel;
    private final Set<LaunchedRank> ended = new HashSet<>();
    private boolean toldOfFailure;

    private OwnLauncher(LaunchedRank self, @Nullable LauncherChannel channel) {
        this.self = self;
        this.channel = channel;
    }

    public static OwnLauncher get() {
        return OF_THIS_PROCESS;
    }

    /** Returns the JVM option by which a launcher names a rank, and tells it where to connect. */
    public static String option(LaunchedRank name, Path socket) {
        return "-D" + PROPERTY + "=" + name.rank() + ":" + name.nonce() + ":" + socket;
    }

    /** The socket takes one connection. A second copy of the library in this process goes without, and so has no name. */
    private static OwnLauncher connect(String property) {
        String[] parts = property.split(":", 3);
        if (parts.length < 3) {
            return new OwnLauncher(LaunchedRank.NONE, null);
        }
        if (Thread.getDefaultUncaughtExceptionHandler() == null) {
            // The launcher's own handler tells it whether an exception that ends the program was a peer's doing.
            ServiceLoader.load(Thread.UncaughtExceptionHandler.class, OwnLauncher.class.getClassLoader())
                    .findFirst()
                    .ifPresent(Thread::setDefaultUncaughtExceptionHandler);
        }
        LauncherChannel channel = null;
        try {
            SocketChannel socket = SocketChannel.open(StandardProtocolFamily.UNIX);
            channel = new LauncherChannel(socket);
            // A Unix socket connects at once or not at all.
            socket.connect(UnixDomainSocketAddress.of(parts[2]));
            return new OwnLauncher(new LaunchedRank(Integer.parseInt(parts[0]), Long.parseLong(parts[1])), channel);
        } catch (IOException _) {
            if (channel != null) {
                channel.close();
            }
            return new OwnLauncher(LaunchedRank.NONE, null);
        }
    }

    /** What the launchers know this process by. */
    public LaunchedRank self() {
        return self;
    }

    public synchronized void tell(LauncherMessage message) {
        if (channel != null) {
            channel.send(message);
        }
    }

    /** Tells only the first failure, since what a rank does after it has lost a peer follows from that. */
    public synchronized void tellOfFailure(LauncherMessage message) {
        if (!toldOfFailure) {
            tell(message);
            toldOfFailure = true;
        }
    }

    /** Whether the launcher will get all that it has been told, even if this process ends now. */
    public synchronized boolean flush() {
        return channel == null || channel.flush();
    }

    /** Takes in what the launcher has said. */
    public synchronized void poll() {
        if (channel != null) {
            channel.receive(this::onMessage);
            var _ = channel.flush();
        }
    }

    private void onMessage(LauncherMessage message) {
        List<LaunchedRank> ranks = message.ranks();
        if (message.subject() == Subject.HEARTBEAT) {
            tell(message);
        } else if (message.subject() == Subject.ENDED && !ranks.contains(self)) {
            ended.add(ranks.getFirst());
        }
    }

    /** Whether a launcher has seen that process end, before it had voted for any side without this one. */
    public synchronized boolean sawEndOf(LaunchedRank rank) {
        return ended.contains(rank);
    }
}
