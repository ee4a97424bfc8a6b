package io.p2pcomm.internal.schedule;

import java.util.ArrayList;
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

    /** The same, except that a message is reduced only once it has come whole, in a round of its own. */
    public Schedule unfused() {
        List<List<Step>> plain = new ArrayList<>();
        long needed = scratchCount;
        for (List<Step> round : rounds) {
            List<Step> first = new ArrayList<>();
            List<Step> reductions = new ArrayList<>();
            long parked = scratchCount;
            for (Step step : round) {
                if (step
                        instanceof
                        Step.ReceiveReduce(
                                int peer,
                                Place local,
                                Place into,
                                long count,
                                boolean incomingFirst,
                                int halvings)) {
                    Place incoming = new Place(Role.SCRATCH, parked);
                    parked += count;
                    first.add(new Step.ReceiveFrom(peer, incoming, count));
                    reductions.add(new Step.Reduce(
                            incomingFirst ? incoming : local, incomingFirst ? local : incoming, into, count, halvings));
                } else {
                    first.add(step);
                }
            }
            plain.add(first);
            if (!reductions.isEmpty()) {
                plain.add(reductions);
            }
            needed = Math.max(needed, parked);
        }
        return new Schedule(plain, needed);
    }
}
