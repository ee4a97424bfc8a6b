package io.p2pcomm.internal.engine.call;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;

/**
 * One rank's unfinished calls that still need the driver. What they ask of it could land behind a stream that waits for a
 * flag, whichever communicator that is for, so a call on a stream looks at those of the whole process. Thread-safe.
 */
public final class DeviceCalls {
    private record Unfinished(DeviceCalls owner, CountDownLatch ended) {}

    private static final Map<GroupCall, Unfinished> OF_PROCESS = new ConcurrentHashMap<>();

    DeviceCalls() {}

    void add(GroupCall call) {
        OF_PROCESS.put(call, new Unfinished(this, new CountDownLatch(1)));
    }

    void remove(GroupCall call) {
        Unfinished unfinished = OF_PROCESS.get(call);
        if (unfinished != null) {
            unfinished.ended.countDown();
            OF_PROCESS.remove(call);
        }
    }

    void clear() {
        OF_PROCESS.forEach((call, unfinished) -> {
            if (unfinished.owner == this) {
                remove(call);
            }
        });
    }

    /**
     * Waits for the collectives that have been issued so far, and refuses if there is a send or a receive.
     *
     * @param ownOnly leaves out other ranks' calls, which is for where those may be waiting for this rank
     */
    public void awaitCollectives(boolean ownOnly) throws InterruptedException {
        List<CountDownLatch> ends = new ArrayList<>();
        OF_PROCESS.forEach((call, unfinished) -> {
            if (unfinished.owner == this || !ownOnly) {
                if (call instanceof Message) {
                    throw new IllegalStateException("a call on a stream cannot be made while " + call.title()
                            + " on device memory is unfinished; await that first");
                }
                ends.add(unfinished.ended);
            }
        });
        for (CountDownLatch end : ends) {
            end.await();
        }
    }
}
