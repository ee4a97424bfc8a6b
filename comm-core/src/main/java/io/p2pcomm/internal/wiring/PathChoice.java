package io.p2pcomm.internal.wiring;

import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/** Which pairs of ranks use a path that both had to probe: those where it worked both ways. The same on every rank. */
final class PathChoice {
    private record PathCard(BitSet works, boolean required, String firstProblem) {}

    private final List<PathCard> cards;
    private final List<String> ownReasons;

    /** Takes this rank's reason against each peer, or nothing, and whether it asked for the path by name. */
    PathChoice(Mesh mesh, List<String> whyNot, boolean required) {
        BitSet works = new BitSet();
        for (int peer = 0; peer < whyNot.size(); peer++) {
            works.set(peer, whyNot.get(peer).isEmpty());
        }
        int failed = works.nextClearBit(0);
        String firstProblem = failed < whyNot.size() ? whyNot.get(failed) : "";
        this.ownReasons = whyNot;
        this.cards = Cards.exchange(
                mesh,
                out -> {
                    Cards.writeBytes(out, works.toByteArray());
                    out.writeBoolean(required);
                    out.writeUTF(firstProblem);
                },
                in -> new PathCard(BitSet.valueOf(Cards.readBytes(in)), in.readBoolean(), in.readUTF()));
    }

    boolean joins(int one, int other) {
        return cards.get(one).works.get(other) && cards.get(other).works.get(one);
    }

    boolean isRequiredBy(int rank) {
        return cards.get(rank).required;
    }

    /** Why a pair does not use the path. Only a rank of the pair knows the exact reason; others give a likely one. */
    String whyNot(int self, int one, int other) {
        if (joins(one, other)) {
            return "";
        }
        if (one == self && !ownReasons.get(other).isEmpty()) {
            return ownReasons.get(other);
        }
        int refuser = cards.get(one).works.get(other) ? other : one;
        return "on rank " + refuser + ", " + cards.get(refuser).firstProblem;
    }

    List<String> reasonsOf(int self) {
        List<String> reasons = new ArrayList<>();
        for (int peer = 0; peer < cards.size(); peer++) {
            reasons.add(whyNot(self, self, peer));
        }
        return List.copyOf(reasons);
    }

    /** Numbers each rank by the lowest that it is joined to. */
    List<Integer> islands() {
        List<Integer> islands = new ArrayList<>();
        for (int rank = 0; rank < cards.size(); rank++) {
            int lowest = 0;
            while (lowest < rank && !joins(rank, lowest)) {
                lowest++;
            }
            islands.add(lowest == rank ? rank : islands.get(lowest));
        }
        return List.copyOf(islands);
    }
}
