package io.p2pcomm.internal.device;

import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.List;

/** Steps that take effect one after another: queued on a stream, or done on the spot. */
public interface StreamWork {
    /** In place of a divisor. Dividing by 1 is not the same, since it makes a signalling NaN quiet. */
    int UNDIVIDED = 0;

    /** Copies between equally long buffers that do not overlap. */
    void copy(Buffer from, Buffer to);

    /** Whether {@link #reduce} can work on the caller's buffer, and at full speed. */
    boolean reducesIn(Buffer buffer);

    /** Does {@code into = ((inputs[0] op inputs[1]) op …) / divisor} on a device. {@code into} may be the first input. */
    void reduce(BuiltInOp op, List<Buffer> inputs, Buffer into, int divisor);

    void set(Flag flag, int value);

    /** Holds the later steps until the flag has reached the value. */
    void await(Flag flag, int value);
}
