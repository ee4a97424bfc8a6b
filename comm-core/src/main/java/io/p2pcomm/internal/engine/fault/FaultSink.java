package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Failure;

/** How the parts of a group report that it cannot go on. */
public interface FaultSink {
    /** Ends every call of the group, present and future, and tells the members. Not for the middle of a link's work. */
    void fail(Failure why);

    /** Fails the group and takes this rank out of it, because of something that this rank's own code threw. */
    void abort(Throwable thrown);
}
