package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;
import org.jspecify.annotations.Nullable;

/**
 * A partial result that is sent in the same rounds in which it is updated, so that each update needs another place. It
 * alternates between scratch space and the output, in step for the last update to land in the output.
 */
final class Partial {
    private final ScheduleBuilder steps;
    private final Place output;
    private final long count;
    private Place current;
    private @Nullable Place spare;
    private int updatesLeft;

    Partial(ScheduleBuilder steps, Operands operands, int updates) {
        this.steps = steps;
        output = operands.output();
        count = operands.count();
        current = operands.input();
        updatesLeft = updates;
    }

    Place current() {
        return current;
    }

    /** Returns where the next update goes, which is {@link #current} from then on. */
    Place advance(boolean beingSent) {
        updatesLeft--;
        if (updatesLeft % 2 == 1) {
            if (spare == null) {
                spare = steps.scratch(count);
            }
            current = spare;
        } else {
            current = beingSent && current.equals(output) ? steps.scratch(count) : output;
        }
        return current;
    }

    /** Copies the result to the output if it is not there: after no update, or after a single one in place. */
    void finish() {
        steps.copy(current, output, count);
        steps.endRound();
    }
}
