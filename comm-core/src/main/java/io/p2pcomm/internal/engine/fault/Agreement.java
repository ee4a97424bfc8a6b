package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.message.wire.ProtocolException;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * How the survivors of a group agree on who is left.
 *
 * <p>Each proposes its view: who is alive, and who is known to be gone. A view only ever loses living ranks and gains
 * gone ones, from its rank's own findings and from the proposals of ranks that it holds alive, and is proposed again
 * when it changes. A rank decides once all the living have proposed its very view. It proposes nothing after that, so no
 * other view with it in can be decided; and it announces the decision, which the others adopt and pass on, in case one
 * of them missed the last proposal of a rank that then died.
 *
 * <p>Ranks that are neither alive nor gone may be carrying on behind a partition. The living must outnumber them, or be as many
 * and have the lowest rank of them all, which at most one side can. {@link Deaths} says who counts as gone.
 */
public final class Agreement {
    public record View(BitSet alive, BitSet gone) {
        public boolean isMajorityOf(int size) {
            int margin = 2 * alive.cardinality() - (size - gone.cardinality());
            return margin > 0 || (margin == 0 && alive.get(gone.nextClearBit(0)));
        }

        /** The ranks that may be carrying on elsewhere. */
        public BitSet leftOut(int size) {
            BitSet rest = new BitSet();
            rest.set(0, size);
            rest.andNot(alive);
            rest.andNot(gone);
            return rest;
        }
    }

    private final Roster roster;
    private final FailureDetector detector;
    private final Members members;
    private final Map<Integer, View> proposals = new HashMap<>();
    private final Map<Integer, View> decisions = new HashMap<>();
    private @Nullable View own;
    private @Nullable View decided;

    public Agreement(Roster roster, FailureDetector detector) {
        this.roster = roster;
        this.detector = detector;
        this.members = roster.members();
    }

    public void onNotice(int rank, Notice notice) {
        BitSet bits = BitSet.valueOf(notice.payload());
        int size = members.size();
        View view = new View(bits.get(0, size), bits.get(size, 2 * size));
        if (bits.length() > 2 * size || view.alive.intersects(view.gone) || !view.alive.get(rank)) {
            throw new ProtocolException("proposed an impossible group");
        }
        (notice.topic() == Notice.Topic.DECIDED ? decisions : proposals).put(rank, view);
    }

    @Nullable
    public View decision() {
        return decided;
    }

    public boolean hasDecided(int rank) {
        return decisions.containsKey(rank);
    }

    /** The living ranks that have yet to join in. */
    public BitSet absent() {
        BitSet absent = refine().alive;
        proposals.keySet().forEach(absent::clear);
        absent.clear(members.rank());
        return absent;
    }

    /** Takes in all that is known, and returns whether there is a decision. */
    public boolean step(long now) {
        if (decided != null) {
            return true;
        }
        // A decision counts even if its sender has since moved on and shut the old group down.
        for (Map.Entry<Integer, View> decision : decisions.entrySet()) {
            if (own != null
                    && own.alive.get(decision.getKey())
                    && decision.getValue().alive.get(members.rank())) {
                return decide(decision.getValue());
            }
        }
        View view = refine();
        if (!view.equals(own)) {
            int size = members.size();
            if (!detector.leaveOut(members.jobRanks(view.leftOut(size)), view.isMajorityOf(size), now)) {
                return false;
            }
            own = view;
            announce(Notice.Topic.PROPOSED, view);
        }
        return view.alive.stream().allMatch(rank -> rank == members.rank() || view.equals(proposals.get(rank)))
                && decide(view);
    }

    private View refine() {
        BitSet gone = roster.gone();
        BitSet alive = members.all();
        if (own != null) {
            gone.or(own.gone);
            alive.and(own.alive);
        }
        for (int rank = 0; rank < members.size(); rank++) {
            if (detector.isDown(members.jobRank(rank))) {
                alive.clear(rank);
            }
            if (detector.hasEnded(members.jobRank(rank))) {
                gone.set(rank);
            }
        }
        proposals.forEach((rank, theirs) -> {
            if (alive.get(rank) && theirs.alive.get(members.rank())) {
                alive.and(theirs.alive);
                gone.or(theirs.gone);
            } else {
                alive.clear(rank);
            }
        });
        alive.andNot(gone);
        return new View(alive, gone);
    }

    private boolean decide(View view) {
        decided = view;
        announce(Notice.Topic.DECIDED, view);
        return true;
    }

    private void announce(Notice.Topic topic, View view) {
        BitSet bits = (BitSet) view.alive.clone();
        view.gone.stream().forEach(rank -> bits.set(members.size() + rank));
        Notice notice = new Notice(topic, roster.context(), 0, 0, 0, bits.toByteArray());
        view.alive.stream().forEach(rank -> roster.tell(rank, notice));
    }
}
