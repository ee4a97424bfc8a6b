package sample;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A user's program that steps, and shrinks whenever it loses a rank. Files in the folder that it is given steer it: {@code stop} ends the job,
 * {@code die-RANK} halts that rank and keeps its replacement from joining, and {@code hold-RANK} keeps a rank from its shrink.
 * It listens on ports of its own, so that a firewall can tell its connections from the launchers'.
 */
public final class Survivor {
    private static final String RANK = System.getenv("P2PCOMM_RANK");

    private Survivor() {}

    public static void main(String[] args) throws InterruptedException {
        Path folder = Path.of(args[0]);
        awaitNo(folder.resolve("die-" + RANK));
        P2PComm comm =
                P2PComm.fromEnvironment(CommOptions.builder().ports(7000, 7009).build());
        comm.barrier();
        System.out.println("ready " + RANK + " " + ProcessHandle.current().pid());
        for (long stops = 0; stops == 0; Thread.sleep(20)) {
            if (Files.exists(folder.resolve("die-" + RANK))) {
                Runtime.getRuntime().halt(7);
            }
            try {
                stops = comm.allreduce(Files.exists(folder.resolve("stop")) ? 1L : 0L, ReduceOp.MAX);
            } catch (PeerFailedException _) {
                awaitNo(folder.resolve("hold-" + RANK));
                comm = shrink(comm);
            }
        }
        comm.close();
    }

    private static P2PComm shrink(P2PComm comm) {
        try (comm) {
            P2PComm survivors = comm.shrink();
            System.out.println("shrunk to " + survivors.worldSize());
            return survivors;
        } catch (CommException e) {
            System.out.println("refused");
            throw e;
        }
    }

    private static void awaitNo(Path file) throws InterruptedException {
        while (Files.exists(file)) {
            Thread.sleep(20);
        }
    }
}
