package io.p2pcomm.internal.device;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.function.Consumer;

/**
 * Queues one communicator's work on its caller's streams, on one device. Any call may block behind a stream that waits, so
 * none is made under the rank's lock. One thread at a time, but for {@link #requireHealthy}.
 */
public interface StreamDriver extends AutoCloseable {
    Device device();

    /** Pins host memory until {@link #close}, for flags and copies. */
    void pin(Memory host);

    /** Throws unless the driver can set and wait for this flag, which is pinned and zero. */
    void tryFlag(Flag flag);

    /** Loads the kernels for a {@link StreamWork#reduce} with these arguments, unless that has been done. */
    void compile(BuiltInOp op, DataType type, int inputs);

    void queue(long stream, Consumer<StreamWork> steps);

    /** As {@link #queue} on a stream of the driver's own, and waits for it. */
    void run(Consumer<StreamWork> steps);

    /** Throws if the device has had a fault, after which its streams never go on. */
    void requireHealthy();

    /** No stream may have work of this driver's left. */
    @Override
    void close();
}
