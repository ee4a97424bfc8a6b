package io.p2pcomm.internal.schedule;

import io.p2pcomm.internal.reduce.Halvings;
import java.util.ArrayList;
import java.util.List;

/**
 * Collects steps into rounds. It lists each round's sends first, so that peers can start early, and leaves out local
 * steps that would do nothing and rounds with no steps. Empty messages stay.
 */
public final class ScheduleBuilder {
    private final List<List<Step>> rounds = new ArrayList<>();
    private final List<Step> sends = new ArrayList<>();
    private final List<Step> receives = new ArrayList<>();
    private final List<Step> localSteps = new ArrayList<>();
    private long scratchCount;

    /** Sets aside scratch space for the rest of the schedule. */
    public Place scratch(long count) {
        Place place = new Place(Role.SCRATCH, scratchCount);
        scratchCount += count;
        return place;
    }

    public void send(int peer, Place from, long count) {
        sends.add(new Step.SendTo(peer, from, count));
    }

    public void receive(int peer, Place into, long count) {
        receives.add(new Step.ReceiveFrom(peer, into, count));
    }

    /** For a prefix sum, which is never an average. */
    public void receiveReduce(int peer, Place local, Place into, long count, boolean incomingFirst) {
        receiveReduce(peer, local, into, count, incomingFirst, 1, 1);
    }

    /** The last two arguments say how many ranks' values have gone into each operand, which an average has to know. */
    public void receiveReduce(
            int peer, Place local, Place into, long count, boolean incomingFirst, int localRanks, int incomingRanks) {
        int halvings = incomingFirst ? Halvings.of(incomingRanks, localRanks) : Halvings.of(localRanks, incomingRanks);
        receives.add(new Step.ReceiveReduce(peer, local, into, count, incomingFirst, halvings));
    }

    public void copy(Place from, Place into, long count) {
        if (count > 0 && !from.equals(into)) {
            localSteps.add(new Step.Copy(from, into, count));
        }
    }

    /** For a prefix sum. */
    public void reduce(Place left, Place right, Place into, long count) {
        reduce(left, right, into, count, 1, 1);
    }

    public void reduce(Place left, Place right, Place into, long count, int leftRanks, int rightRanks) {
        if (count > 0) {
            localSteps.add(new Step.Reduce(left, right, into, count, Halvings.of(leftRanks, rightRanks)));
        }
    }

    /** Makes later steps wait for all those so far. */
    public void endRound() {
        sends.addAll(receives);
        sends.addAll(localSteps);
        if (!sends.isEmpty()) {
            rounds.add(List.copyOf(sends));
        }
        sends.clear();
        receives.clear();
        localSteps.clear();
    }

    public Schedule build() {
        endRound();
        return new Schedule(List.copyOf(rounds), scratchCount);
    }
}
