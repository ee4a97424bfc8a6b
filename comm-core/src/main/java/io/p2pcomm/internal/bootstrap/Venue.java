package io.p2pcomm.internal.bootstrap;

import java.net.InetSocketAddress;
import java.util.List;

/** Where a rank finds its job's {@link Lobby}. Opening one starts the lobby too, on the rank that hosts it. */
interface Venue extends AutoCloseable {
    /** The digest that the lobby knows the job by, and the addresses to try; none while they are not known. */
    record Door(String job, List<InetSocketAddress> addresses) {}

    /** Returns the door, which can change while a rank waits. */
    Door door();

    /** Hears that no address of the door let us in; throws if waiting longer cannot help. */
    void knockedInVain(String details);

    /** Stops the lobby, if this rank hosts it. */
    @Override
    void close();
}
