package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;

/**
 * The part of a reduction's buffers that one pass works on. In place, the two are the same {@link Place}.
 *
 * @param ordered whether operands have to combine in rank order
 */
record Operands(Place input, Place output, long count, boolean ordered) {
    Operands withInput(Place newInput) {
        return new Operands(newInput, output, count, ordered);
    }
}
