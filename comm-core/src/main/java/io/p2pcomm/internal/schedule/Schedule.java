package io.p2pcomm.internal.schedule;

import java.util.List;

/**
 * What one rank does in one pass of a collective, as plain data.
 *
 * <p>A round starts when the rank's previous round is complete. Its steps run in any order and at once, so none may
 * write what another of them reads or writes, in place or not. The messages between two ranks match in the order in
 * which each lists them, and a send may wait for its receive. No rank sends to itself.
 *
 * @param scratchCount how many elements of {@link Role#SCRATCH} the rounds use
 */
public record Schedule(List<List<Step>> rounds, long scratchCount) {
    /** The most scratch space that a call may use, in all the passes that overlap. */
    public static final long MAX_SCRATCH_BYTES = 16 << 20;
}
