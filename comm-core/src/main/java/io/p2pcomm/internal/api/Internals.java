package io.p2pcomm.internal.api;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.transport.fabric.FabricProvider;
import io.p2pcomm.internal.wiring.Membership;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;

/** What this project's other modules need from a communicator, without its becoming public. */
public final class Internals {
    private static final VarHandle MEMBERSHIP = findMembership();

    /**
     * How a rank reaches the others.
     *
     * @param gpu its GPU, or why it has none
     * @param visibleGpus the ids of the GPUs that the process sees, whether or not they start
     */
    public record Paths(String gpu, List<String> visibleGpus, boolean epoll, NativeLoops loops, List<PeerPath> peers) {}

    /**
     * How one other rank is reached.
     *
     * @param link {@code shm}, {@code tcp}, {@code memory}, or {@code libfabric} with its provider and card
     * @param connections how many TCP connections the link has
     * @param bytesSent payload bytes sent to it so far, in all groups
     */
    public record PeerPath(
            int rank,
            boolean sameHost,
            String link,
            int connections,
            String whyNotShm,
            boolean ipc,
            String whyNotIpc,
            long bytesSent) {}

    private Internals() {}

    public static Paths paths(P2PComm comm) {
        Membership.Placement place = membership(comm).place();
        Communicator group = membership(comm).group();
        List<PeerPath> peers = new ArrayList<>();
        for (int rank = 0; rank < comm.worldSize(); rank++) {
            int member = rank;
            int jobRank = group.members().jobRank(rank);
            if (rank != comm.rank()) {
                peers.add(group.inspect(
                        jobRank,
                        peer -> new PeerPath(
                                member,
                                place.neighbours().contains(jobRank),
                                peer.link().name(),
                                peer.link().connections(),
                                place.whyNotShm().get(jobRank),
                                peer.whyNotIpc().isEmpty(),
                                peer.whyNotIpc(),
                                peer.bytesSent())));
            }
        }
        return new Paths(group.describeGpu(), group.visibleGpus(), place.epoll(), place.loops(), List.copyOf(peers));
    }

    /** Returns the full name of the libfabric provider that a value of {@code P2PCOMM_FABRIC} leads to, or throws why there is none. */
    public static String findFabric(String wanted) {
        try (FabricProvider provider = FabricProvider.find(wanted, InetAddress.getLoopbackAddress(), 0)) {
            return provider.name();
        }
    }

    /** Lets peers map the memory. Closing the buffer waits until they no longer do, and does not release it. */
    public static CommBuffer register(P2PComm comm, DeviceMemory memory, DataType type) {
        return membership(comm).group().register(memory, type);
    }

    private static Membership membership(P2PComm comm) {
        return (Membership) MEMBERSHIP.get(comm);
    }

    private static VarHandle findMembership() {
        try {
            return MethodHandles.privateLookupIn(P2PComm.class, MethodHandles.lookup())
                    .findVarHandle(P2PComm.class, "membership", Membership.class);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("P2PComm has no membership", e);
        }
    }
}
