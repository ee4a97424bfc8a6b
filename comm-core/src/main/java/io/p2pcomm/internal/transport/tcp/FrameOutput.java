package io.p2pcomm.internal.transport.tcp;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;

/** The writing side of a {@link TcpLink}. {@link Link} says what the methods promise. */
interface FrameOutput {
    int maxPayload();

    boolean write(Frame frame, Memory payload, long offset);

    long mark();

    boolean passed(long mark);

    void copyUnsent();

    /** Netty reports a write that it could not queue to the pipeline, and not to its caller. */
    void onPipelineError();
}
