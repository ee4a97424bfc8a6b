package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.List;

/** Steps that take effect one after another: queued on a stream, or done on the spot. */
public interface StreamWork {
    record DeviceCopy(Buffer from, Buffer to) {}

    /** Copies between equally long buffers that do not overlap. */
    void copy(Buffer from, Buffer to);

    /** Does copies within device memory as one step, in any order. None may write what another reads or writes. */
    default void copyTogether(List<DeviceCopy> copies) {
        copies.forEach(copy -> copy(copy.from, copy.to));
    }

    /** Whether {@link #reduce} can work on the caller's buffer, and at full speed. */
    boolean reducesIn(Buffer buffer);

    /** Does {@code into = (inputs[0] op inputs[1]) op …} on a device; AVG gives their average. {@code into} may be the first input. */
    void reduce(BuiltInOp op, List<Buffer> inputs, Buffer into);

    void set(Flag flag, int value);

    /** Holds the later steps until the flag has reached the value. */
    void await(Flag flag, int value);
}
