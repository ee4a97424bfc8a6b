package io.p2pcomm.djl;

import io.p2pcomm.CommException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** The engine frees its memory unnoticed, so no operation on it may outlast the code that started it. */
final class InFlight {
    private InFlight() {}

    /** Runs work that adds its requests to a list, and waits for them. If it is broken off, the communicator is aborted. */
    static void during(P2PComm comm, Consumer<List<Request<?>>> work) {
        List<Request<?>> started = new ArrayList<>();
        try {
            work.accept(started);
            Request.awaitAll(started);
        } catch (RuntimeException | Error thrown) {
            // A failed communicator ends all its calls by itself, and an abort would keep this rank out of a shrink.
            if (!(thrown instanceof CommException) || !hasEnded(started)) {
                comm.abort();
            }
            throw thrown;
        }
    }

    /** With no core to spare, overlapping would only have the library's thread take turns with the one that computes. */
    static void awaitLastUnlessOverlapping(P2PComm comm, List<Request<?>> started) {
        if (comm.localSize() >= Runtime.getRuntime().availableProcessors()) {
            started.getLast().await();
        }
    }

    /** An interrupt ends a wait, and not the operations. */
    private static boolean hasEnded(List<Request<?>> requests) {
        try {
            Request.awaitAll(requests);
        } catch (CommException _) {
            // The first failure is on its way to the caller.
        }
        return requests.stream().allMatch(Request::isDone);
    }
}
