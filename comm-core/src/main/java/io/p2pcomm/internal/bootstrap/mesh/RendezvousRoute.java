package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.transport.tcp.Connection;
import java.net.InetAddress;
import java.util.Optional;

/**
 * How a rank reached its rendezvous. That is the network which the user named, and one that is known to work.
 *
 * @param oneHost whether the rendezvous listens on loopback alone, so that the whole job is on this host
 * @param own this end of the connection
 * @param server the other end
 */
public record RendezvousRoute(boolean oneHost, Optional<InetAddress> own, Optional<InetAddress> server) {
    public static final RendezvousRoute UNKNOWN = new RendezvousRoute(false, Optional.empty(), Optional.empty());
    public static final RendezvousRoute LOOPBACK = new RendezvousRoute(true, Optional.empty(), Optional.empty());

    public static RendezvousRoute over(Connection connection, boolean oneHost) {
        return new RendezvousRoute(oneHost, connection.localAddress(), connection.remoteAddress());
    }

    /** Whether the rank is on the rendezvous's host, and has learnt nothing of how others reach that. */
    boolean isLoopback() {
        return own.filter(InetAddress::isLoopbackAddress).isPresent();
    }
}
