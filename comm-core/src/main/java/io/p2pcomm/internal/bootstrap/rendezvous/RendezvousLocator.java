package io.p2pcomm.internal.bootstrap.rendezvous;

import java.net.InetSocketAddress;
import java.util.List;

/** Finds a job's {@link RendezvousServer}. On the rank that has to host the server, it starts it too. */
interface RendezvousLocator extends AutoCloseable {
    /** The digest by which the server knows the job, and the addresses to try, which are none while unknown. */
    record Location(String job, List<InetSocketAddress> addresses) {}

    /** Returns the location, which can change while a rank waits. */
    Location location();

    /** Is told that every address of the location has failed. Throws if waiting longer cannot help. */
    void unreachable(String details);

    /** Stops the server, if this rank hosts it. */
    @Override
    void close();
}
