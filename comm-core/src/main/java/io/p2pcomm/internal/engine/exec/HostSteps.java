package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Incoming;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Local;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Spot;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.reduce.HostReducer;
import java.util.Objects;

/** The copies and reductions of a collective whose buffers are all on the host. */
final class HostSteps {
    /** How much is copied or reduced before the links get another turn. */
    private static final long STEP_BYTES = 16 << 20;

    private final HostReducer reducer;
    private final Copier copier;
    private final Memory[] buffers;
    private int stepsLeft;
    private long bytesDone;

    HostSteps(HostReducer reducer, Copier copier, Memory[] buffers) {
        this.copier = copier;
        this.reducer = reducer;
        this.buffers = buffers;
    }

    void beginRound(Local[] locals) {
        stepsLeft = locals.length;
        bytesDone = 0;
    }

    boolean isIdle() {
        return stepsLeft == 0;
    }

    /** Does some of the round's steps, and returns whether it could. */
    boolean advance(Collective call, Local[] locals) {
        long budget = STEP_BYTES;
        while (stepsLeft > 0 && budget > 0) {
            Local local = locals[locals.length - stepsLeft];
            // The caller's operator gets a step whole, which is never long, so that none of its groups is cut.
            boolean whole = local.right() != null && call.reduceOp() instanceof CustomOp;
            long step = whole ? local.bytes() : Math.min(budget, local.bytes() - bytesDone);
            if (step > 0) {
                apply(call, local, bytesDone, step);
                bytesDone += step;
                budget -= step;
            }
            if (bytesDone < local.bytes()) {
                break;
            }
            stepsLeft--;
            bytesDone = 0;
        }
        return budget < STEP_BYTES;
    }

    private void apply(Collective call, Local local, long from, long bytes) {
        Memory left = buffers[local.left().role()];
        Memory into = buffers[local.into().role()];
        long leftAt = local.left().offset() + from;
        long intoAt = local.into().offset() + from;
        Spot right = local.right();
        if (right == null) {
            copier.copy(left, leftAt, into, intoAt, bytes);
        } else {
            reduce(
                    call,
                    local.halvings(),
                    left,
                    leftAt,
                    buffers[right.role()],
                    right.offset() + from,
                    into,
                    intoAt,
                    bytes);
        }
    }

    /** Reduces part of a message straight out of the link's memory. */
    void fold(Collective call, Incoming in, Memory source, long sourceAt, long messageOffset, long bytes) {
        Spot localSpot = Objects.requireNonNull(in.local());
        Memory local = buffers[localSpot.role()];
        long localAt = localSpot.offset() + messageOffset;
        boolean first = in.first();
        reduce(
                call,
                in.halvings(),
                first ? source : local,
                first ? sourceAt : localAt,
                first ? local : source,
                first ? localAt : sourceAt,
                buffers[in.into().role()],
                in.into().offset() + messageOffset,
                bytes);
    }

    private void reduce(
            Collective call,
            int halvings,
            Memory left,
            long leftAt,
            Memory right,
            long rightAt,
            Memory into,
            long at,
            long bytes) {
        reducer.reduce(
                Objects.requireNonNull(call.reduceOp()),
                halvings,
                call.type(),
                left,
                leftAt,
                right,
                rightAt,
                into,
                at,
                bytes);
    }
}
