package io.p2pcomm.internal.engine;

import java.util.concurrent.locks.ReentrantLock;

/** Guards all of one rank's state, its sockets included. */
public final class RankLock extends ReentrantLock {
    private static final long serialVersionUID = 1;

    /** Creates a lock that nobody holds. */
    public RankLock() {}

    public boolean isHeldBy(Thread thread) {
        return getOwner() == thread;
    }
}
