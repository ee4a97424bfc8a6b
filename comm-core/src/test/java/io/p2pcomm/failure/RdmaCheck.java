package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommException;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.api.Internals;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** The programs that {@code scripts/check-rdma} runs in its emulated machine. A JVM starts slowly there, so one has two ranks. */
final class RdmaCheck {
    /** In longs: injected, eager in ofi_rxm, in segments, fetched from the ring, and several frames long. */
    private static final int[] COUNTS = {1, 1000, 5000, 16_384, 300_000};

    private static final int VICTIM = 2;

    private RdmaCheck() {}

    public static void main(String[] arguments) {
        switch (arguments[0]) {
            case "survivors" ->
                Stream.of(0, 1)
                        .map(rank -> CompletableFuture.runAsync(() -> survive(rank), Thread.ofPlatform()::start))
                        .toList()
                        .forEach(CompletableFuture::join);
            case "victim" -> die();
            default ->
                System.out.println(assertThrows(
                                CommException.class,
                                () -> LocalJob.run(
                                        2,
                                        LocalJob.Network.LOOPBACK,
                                        Link.TCP.setup().options(),
                                        _ -> {}))
                        .getMessage());
        }
    }

    private static P2PComm join(int rank) {
        P2PComm comm = P2PComm.join(
                Rendezvous.at("127.0.0.1:29500"), rank, 3, Link.TCP.setup().options());
        check(comm);
        return comm;
    }

    private static void check(P2PComm comm) {
        String link = Internals.paths(comm).peers().getFirst().link();
        assertTrue(link.startsWith("libfabric verbs"), link);
        for (int count : COUNTS) {
            for (boolean allocated : new boolean[] {false, true}) {
                new Traffic(comm, count, allocated).allgather(count);
                new Traffic(comm, count + 1, allocated).allreduce(count);
            }
        }
        System.out.println("rank " + comm.rank() + " of " + comm.worldSize() + " is right over " + link);
    }

    /** Dies in its operator, while the others' long messages to it are under way. */
    private static void die() {
        P2PComm comm = join(VICTIM);
        comm.barrier();
        new Traffic(comm, 1, true).reduce(1 << 20, Operators.sum(() -> Posix.raise(Posix.SIGKILL)), VICTIM);
    }

    private static void survive(int rank) {
        try (P2PComm comm = join(rank)) {
            comm.barrier();
            PeerFailedException loss = assertThrows(PeerFailedException.class, () -> {
                new Traffic(comm, 1, true).reduce(1 << 20, Operators.sum(() -> {}), VICTIM);
                comm.barrier();
            });
            assertEquals(VICTIM, loss.rank(), loss.getMessage());
            System.out.println(loss.getMessage());
            try (P2PComm rest = comm.shrink()) {
                check(rest);
            }
        }
    }
}
