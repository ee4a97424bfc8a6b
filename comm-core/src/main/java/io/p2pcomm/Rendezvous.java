package io.p2pcomm;

import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousMethod;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;

/**
 * Where ranks that have no peer list learn each other's addresses. Jobs that may be joining at one address or in one
 * folder at the same time need a {@linkplain CommOptions.Builder#jobId job id} or a secret each.
 */
public sealed interface Rendezvous permits RendezvousMethod {
    /** Meets at {@code host:port} or {@code [v6]:port}, where rank 0 listens unless {@code p2pcomm launch} does. */
    static Rendezvous at(String address) {
        return RendezvousMethod.at(address);
    }

    /** Meets through a folder that every rank can read and rank 0 can write. What earlier jobs left there is harmless. */
    static Rendezvous inFolder(Path folder) {
        return RendezvousMethod.inFolder(folder);
    }

    /**
     * Meets through the caller's own allgather, which takes this rank's string and returns one from every rank, in any
     * order. It is called once, on the joining thread, and has to bring its own deadline.
     */
    static Rendezvous using(Function<String, List<String>> allgather) {
        return RendezvousMethod.using(allgather);
    }
}
