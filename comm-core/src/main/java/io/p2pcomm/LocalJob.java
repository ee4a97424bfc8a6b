package io.p2pcomm;

import io.p2pcomm.internal.wiring.Membership;
import io.p2pcomm.internal.wiring.Startup;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Runs a job's ranks as threads of this JVM, for tests of programs that use a communicator. */
public final class LocalJob {
    /** What the ranks talk through. */
    public enum Network {
        /** Short queues on the heap: no socket and no shared memory. */
        IN_MEMORY,
        /** What processes on one host use: TCP over loopback, and shared memory unless the options say otherwise. */
        LOOPBACK
    }

    /** What each rank does. */
    @FunctionalInterface
    public interface Body {
        /** Runs on a thread of its own, with a communicator that is initialised, and is closed afterwards. */
        void run(P2PComm comm) throws Exception;
    }

    private LocalJob() {}

    /** Runs a job as {@link #run(int, Network, CommOptions, Body)} does, with the default options. */
    public static void run(int ranks, Network network, Body body) {
        run(ranks, network, CommOptions.defaults(), body);
    }

    /**
     * Runs the body on every rank, and returns when all have ended. A rank that throws aborts, which releases the others;
     * the first failure is then rethrown, inside a {@link CommException} if it is a checked one. An interrupt is passed
     * on to the ranks.
     */
    public static void run(int ranks, Network network, CommOptions options, Body body) {
        List<Membership> members =
                network == Network.IN_MEMORY ? Startup.inMemory(ranks, options) : Startup.onLoopback(ranks, options);
        AtomicReference<@Nullable Throwable> first = new AtomicReference<>();
        List<Thread> threads = new ArrayList<>();
        for (Membership member : members) {
            threads.add(Thread.ofPlatform()
                    .name("rank-" + member.rank())
                    .daemon()
                    .start(() -> runRank(new P2PComm(member), body, first)));
        }
        join(threads);
        switch (first.get()) {
            case null -> {}
            case RuntimeException unchecked -> throw unchecked;
            case Error error -> throw error;
            case Throwable checked -> throw new CommException("a rank failed: " + checked, checked);
        }
    }

    private static void runRank(P2PComm comm, Body body, AtomicReference<@Nullable Throwable> first) {
        try (comm) {
            try {
                comm.init();
                body.run(comm);
            } catch (Throwable thrown) {
                // Before the abort, so that no failure which only follows from this one comes first.
                first.compareAndSet(null, thrown);
                comm.abort();
            }
        } catch (Throwable thrown) {
            first.compareAndSet(null, thrown);
        }
    }

    private static void join(List<Thread> threads) {
        boolean interrupted = false;
        for (Thread thread : threads) {
            while (thread.isAlive()) {
                try {
                    thread.join();
                } catch (InterruptedException e) {
                    interrupted = true;
                    threads.forEach(Thread::interrupt);
                }
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
