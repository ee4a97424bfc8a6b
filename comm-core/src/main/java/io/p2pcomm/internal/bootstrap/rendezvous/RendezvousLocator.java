package io.p2pcomm.internal.bootstrap.rendezvous;

import java.net.InetSocketAddress;
import java.util.List;
import java.util.Optional;

/** Finds a job's {@link RendezvousServer}. On the rank that has to host the server, it starts it too. */
interface RendezvousLocator extends AutoCloseable {
    /** The digest by which the server knows the job, and the addresses to try, which are none while unknown. */
    record Location(String job, List<InetSocketAddress> addresses) {}

    /**
     * Who is looking.
     *
     * @param member whether it is in a running job; a member hosts the server only if nobody else does
     * @param startedAsHost whether it is the one that hosts while the job joins, and to which ports are forwarded; as a
     *     rule that is the one that was started as rank 0
     */
    record Seeker(boolean member, boolean startedAsHost) {}

    /** Returns the location, which can change while a rank waits. */
    Location location();

    /** The parts of the location that may each have a server of their own. */
    List<Location> separateLocations();

    /**
     * Is told that every address of the location has failed. Throws if waiting longer cannot help.
     *
     * @param refusal how it went, if something else than the job's server answered
     */
    void unreachable(Optional<String> refusal);

    /** Stops the server, if this rank hosts it. */
    @Override
    void close();
}
