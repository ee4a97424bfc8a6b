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

    Blocks inputBlocks(int parts) {
        return Blocks.split(input, count, parts);
    }

    Blocks outputBlocks(int parts) {
        return Blocks.split(output, count, parts);
    }

    /** One member's block, when these elements are split into {@code parts}. */
    Operands block(int member, int parts) {
        Blocks inputs = inputBlocks(parts);
        return new Operands(inputs.at(member), outputBlocks(parts).at(member), inputs.count(member), ordered);
    }
}
