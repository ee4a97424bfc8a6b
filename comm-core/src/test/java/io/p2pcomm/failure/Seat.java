package io.p2pcomm.failure;

import io.p2pcomm.CommException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Request;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** What a rank keeps from one step of a test to the next. */
final class Seat {
    final List<Request<?>> requests = new CopyOnWriteArrayList<>();
    long checkedCalls;
    private final List<P2PComm> communicators = new CopyOnWriteArrayList<>();

    /** The newest communicator. */
    P2PComm comm() {
        return communicators.getLast();
    }

    P2PComm world() {
        return communicators.getFirst();
    }

    P2PComm use(P2PComm comm) {
        communicators.add(comm);
        return comm;
    }

    /** Closes the newest communicator, and goes on with another. */
    void moveTo(P2PComm next) {
        communicators.removeLast().close();
        use(next);
    }

    void shrink() {
        use(comm().shrink());
    }

    void shutDown() {
        communicators.forEach(P2PComm::shutdown);
    }

    /** Lets go of everything, whatever state the test has left it in. */
    void clear() {
        communicators.forEach(P2PComm::abort);
        for (P2PComm comm : communicators) {
            try {
                comm.close();
            } catch (CommException _) {
                // A test that cares about this shuts down by itself.
            }
        }
        communicators.clear();
        requests.clear();
        checkedCalls = 0;
    }
}
