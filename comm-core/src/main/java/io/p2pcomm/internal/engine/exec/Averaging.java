package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.reduce.HostReducer;

/** Turns a reduction's scaled sums into averages, wherever they are. See {@link Halvings}. */
final class Averaging {
    private final Devices devices;
    private final HostReducer reducer;
    private Pending division = Pending.DONE;

    Averaging(Devices devices, HostReducer reducer) {
        this.devices = devices;
        this.reducer = reducer;
    }

    void begin(DataType type, Memory sums, int ranks) {
        if (!Halvings.needsDivision(ranks)) {
            return;
        }
        float divisor = Halvings.divisor(ranks);
        if (!sums.isDevice()) {
            reducer.divide(type, sums, 0, sums.bytes(), divisor);
        } else if (sums.bytes() > 0) {
            division = devices.work()
                    .divide(type, sums, divisor, (part, _, _) -> reducer.divide(type, part, 0, part.bytes(), divisor));
        }
    }

    boolean isDone() {
        if (!division.isDone()) {
            return false;
        }
        division = Pending.DONE;
        return true;
    }

    /** Waits until no device writes to the sums. */
    void settle() {
        division.settle();
    }
}
