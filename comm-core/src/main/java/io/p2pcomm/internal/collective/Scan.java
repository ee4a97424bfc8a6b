package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;
import org.jspecify.annotations.Nullable;

/**
 * The part of a prefix sum's buffers that one pass works on.
 *
 * @param initial the initial value, at rank 0 if there is one
 */
record Scan(Operands operands, boolean exclusive, @Nullable Place initial) {
    /** Joins the initial value, if this rank has it, to its input, and returns the operands to go on with. */
    Operands start(ScheduleBuilder steps) {
        if (initial == null) {
            return operands;
        }
        steps.reduce(initial, operands.input(), operands.output(), operands.count());
        steps.endRound();
        return operands.withInput(operands.output());
    }

    /** Gives rank 0 of an exclusive sum its result, which is the initial value. */
    void finish(ScheduleBuilder steps) {
        if (exclusive && initial != null) {
            steps.copy(initial, operands.output(), operands.count());
            steps.endRound();
        }
    }
}
