package sample;

import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.ForkJoinPool;

/** A user's program that runs for long, on a machine that may be taken away. The first argument says what it does. */
public final class Worker {
    private static final int RANK = Integer.parseInt(System.getenv().getOrDefault("P2PCOMM_RANK", "0"));
    private static final Duration LONG = Duration.ofMinutes(2);

    private Worker() {}

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "save" -> saveAtTheEnd(Duration.ofMillis(Long.parseLong(args[1])));
            case "await-warning" -> awaitWarning();
            case "start-children" -> startChildren();
            case "fail-until" -> failUntil(Integer.parseInt(args[1]), Integer.parseInt(args[2]));
            case "regrow" -> regrow(args[1], Integer.parseInt(args[2]));
            case "die-together" -> {
                P2PComm comm = P2PComm.fromEnvironment();
                System.out.println("began");
                comm.barrier();
                Runtime.getRuntime().halt(5);
            }
            case "straggle" -> straggle();
            case "draw" -> {
                System.out.print("\rstep 1");
                System.out.flush();
                awaitFile("go");
            }
            case "describe" ->
                System.out.println(System.getenv("OMP_NUM_THREADS") + " " + System.getProperty("own") + " "
                        + ManagementFactory.getGarbageCollectorMXBeans()
                                .getFirst()
                                .getName());
            case "pool" -> System.out.println(ForkJoinPool.getCommonPoolParallelism());
            case "copy" -> Files.copy(Path.of(args[1]), System.out);
            default -> throw new IllegalArgumentException(args[0]);
        }
    }

    /** Rank 1 takes so long over its checkpoint, and rank 0 no time. */
    private static void saveAtTheEnd(Duration time) throws InterruptedException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                Thread.sleep(time.multipliedBy(RANK));
                System.out.println("saved " + RANK);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
        }));
        System.out.println("ready " + ProcessHandle.current().pid());
        Thread.sleep(LONG);
    }

    /** Only rank 0 has a handler. */
    private static void awaitWarning() throws ReflectiveOperationException, InterruptedException {
        if (RANK == 0) {
            Class<?> signal = Class.forName("sun.misc.Signal");
            Class<?> handler = Class.forName("sun.misc.SignalHandler");
            Object printing =
                    Proxy.newProxyInstance(Worker.class.getClassLoader(), new Class<?>[] {handler}, (_, _, _) -> {
                        System.out.println("warned");
                        return null;
                    });
            signal.getMethod("handle", signal, handler)
                    .invoke(null, signal.getConstructor(String.class).newInstance("USR1"), printing);
        }
        System.out.println("ready " + ProcessHandle.current().pid());
        awaitFile("go");
    }

    /** One child is plain. The other ignores SIGTERM, and has lost its parent. Rank 1 exits once it is told how. */
    private static void startChildren() throws IOException, InterruptedException {
        Process plain = new ProcessBuilder("sleep", "120").start();
        Process shell = new ProcessBuilder("bash", "-c", "trap '' TERM; sleep 120 >/dev/null & echo $!").start();
        String orphan = shell.inputReader().readLine();
        shell.waitFor();
        System.out.println("ready " + plain.pid() + " " + orphan);
        if (RANK == 1) {
            awaitFile("go");
            System.exit(5);
        }
        Thread.sleep(LONG);
    }

    /** The given rank fails before it has joined, so that no other can learn of it from the library. */
    private static void failUntil(int culprit, int goodAttempt) {
        long attempt = Long.parseLong(System.getenv().getOrDefault("P2PCOMM_RESTART_COUNT", "none"));
        if (RANK == culprit && attempt < goodAttempt) {
            System.exit(5);
        }
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            System.out.println(comm.rank() + " " + comm.localRank() + " " + Arrays.toString(comm.allgather(attempt)));
        }
    }

    /** Rank 0 gives itself a signal. The others shrink, and go on until they are as many as wanted. */
    private static void regrow(String signal, int wanted) throws IOException, InterruptedException {
        P2PComm comm = P2PComm.fromEnvironment();
        if (!comm.joinedLate()) {
            comm.barrier();
            if (RANK == 0) {
                new ProcessBuilder(
                                "sh",
                                "-c",
                                "kill -" + signal + " "
                                        + ProcessHandle.current().pid())
                        .start();
                Thread.sleep(LONG);
            }
            try (P2PComm old = comm) {
                try {
                    old.barrier();
                } catch (PeerFailedException e) {
                    comm = old.shrink();
                }
            }
        }
        while (comm.worldSize() < wanted) {
            Thread.sleep(20);
            P2PComm larger = comm.grow().orElse(null);
            if (larger != null) {
                comm.close();
                comm = larger;
            }
        }
        System.out.println(comm.rank() + " of " + comm.worldSize() + " began as " + RANK);
        comm.close();
    }

    private static void straggle() throws InterruptedException {
        P2PComm comm = P2PComm.fromEnvironment();
        comm.barrier();
        for (int i = 0; i < 3; i++) {
            Thread.sleep(200);
            System.gc();
        }
        if (RANK == 0) {
            System.out.println(ProcessHandle.current().pid());
            Thread.sleep(LONG);
        }
        comm.barrier();
    }

    private static void awaitFile(String name) throws InterruptedException {
        while (!Files.exists(Path.of(name))) {
            Thread.sleep(20);
        }
    }
}
