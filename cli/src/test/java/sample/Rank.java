package sample;

import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;
import java.util.List;

/** A user's program. The first argument says what it does. */
public final class Rank {
    private Rank() {}

    public static void main(String[] args) throws InterruptedException {
        switch (args[0]) {
            case "echo" -> echo(List.of(args).subList(1, args.length));
            case "sleep" -> sleep();
            case "join-and-sleep" -> {
                P2PComm.fromEnvironment().barrier();
                sleep();
            }
            case "throw" -> throwSlowly();
            case "exit" -> exitSlowly();
            case "halt" -> haltAndShrink();
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    private static void echo(List<String> words) {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            System.out.print(comm.rank() + "/" + comm.worldSize());
            System.out.flush();
            long[] locals = comm.allgather((long) comm.localRank());
            System.out.println(" " + Arrays.toString(locals) + " " + words);
        }
    }

    private static void sleep() throws InterruptedException {
        System.out.println(ProcessHandle.current().pid() + " " + System.getenv("P2PCOMM_SECRET"));
        Thread.sleep(120_000);
    }

    /** Rank 1 throws, and is still running when rank 0 has gone. Rank 2 never hears of it. */
    private static void throwSlowly() throws InterruptedException {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            comm.barrier();
            if (comm.rank() == 1) {
                Thread.ofPlatform().start(Rank::linger);
                comm.abort();
                throw new ArithmeticException("boom");
            } else if (comm.rank() == 2) {
                sleep();
            }
            comm.recvLong(1, 0);
        }
    }

    /** Rank 1 exits with a bare status, well after rank 0 has caught the consequence and done the same. */
    private static void exitSlowly() throws InterruptedException {
        P2PComm comm = P2PComm.fromEnvironment();
        try {
            comm.barrier();
            if (comm.rank() == 1) {
                comm.abort();
                Thread.sleep(1200);
                System.exit(7);
            }
            comm.recvLong(1, 0);
        } catch (PeerFailedException e) {
            System.exit(1);
        }
    }

    private static void haltAndShrink() throws InterruptedException {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            try {
                comm.barrier();
                if (comm.rank() == 1) {
                    Runtime.getRuntime().halt(9);
                }
                comm.barrier();
            } catch (PeerFailedException e) {
                // Longer than a launcher waits before it stops the others.
                Thread.sleep(1500);
                try (P2PComm survivors = comm.shrink()) {
                    System.out.println(survivors.allreduce(1L, ReduceOp.SUM) + " survive");
                }
            }
        }
    }

    private static void linger() {
        try {
            Thread.sleep(120_000);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }
}
