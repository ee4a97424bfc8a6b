package io.p2pcomm.internal.engine;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.fault.Agreement;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.engine.group.GroupNews;
import io.p2pcomm.internal.engine.group.Lineage;
import io.p2pcomm.internal.engine.group.Rank;
import io.p2pcomm.internal.engine.group.Shrink;
import io.p2pcomm.internal.engine.progress.Deadlines;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.engine.progress.WaitOutcome;
import java.time.Duration;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** Makes groups from groups, over the connections that are there. These methods take the rank's lock. */
final class Regrouping {
    private final ProgressLoop loop;
    private final RankProgress progress;
    private final Rank groups;
    private final GroupNews news;
    private final FailureDetector detector;

    Regrouping(ProgressLoop loop, RankProgress progress, Rank groups, GroupNews news, FailureDetector detector) {
        this.loop = loop;
        this.progress = progress;
        this.groups = groups;
        this.news = news;
        this.detector = detector;
    }

    /** Returns the group of these ranks, in this order, that the parent's collective of that number has settled on. */
    Group split(Group parent, long sequence, int color, int[] ranks) {
        Members members = parent.members();
        return loop.locked(() -> {
            parent.requireOpen();
            Group child = create(Lineage.split(parent.context(), sequence, color), members.select(ranks), parent);
            if (parent.isAborted()) {
                loop.guarded(() -> child.abort("its parent was aborted during the split", null));
            }
            return child;
        });
    }

    /** Returns the group that carries the parent's next fence among these ranks. */
    Group subset(Group parent, BitSet ranks) {
        Members members = parent.members();
        loop.refuseReentry();
        return loop.locked(() -> {
            parent.requireUsable();
            if (groups.isFull()) {
                throw tooMany("fence", members.rank());
            }
            Lineage lineage = parent.beginFence(ranks);
            Group known = groups.find(lineage.context());
            return known != null ? known : create(lineage, members.subset(ranks), parent);
        });
    }

    static CommException tooMany(String call, int rank) {
        return new CommException(
                call + " is refused: rank " + rank + " is at the limit of " + Rank.MAX_OPEN_GROUPS
                        + " open communicators, among which count unfinished fences of some ranks; close those that are done with");
    }

    /** Ends the group, agrees with its survivors on who they are, and returns their group. */
    Group shrink(Group old) {
        Members members = old.members();
        Shrink shrink = old.shrink();
        loop.refuseReentry();
        return loop.locked(() -> {
            old.requireOpen();
            if (shrink.hasBegun()) {
                throw new IllegalStateException("shrink() has been called on this communicator already");
            }
            loop.guarded(progress::tick);
            loop.guarded(shrink::begin);
            Agreement.View view = agree(old, shrink.agreement());
            if (!view.isMajorityOf(members.size())) {
                throw refusal(members, Failure.Kind.REFUSED, describeMinority(members, view));
            }
            Members survivors = members.select(view.alive().stream().toArray());
            Group successor = create(Lineage.shrink(old.context(), view.alive()), survivors, old.parent());
            shrink.endIn(successor);
            if (old.isAborted()) {
                loop.guarded(() -> successor.abort("it was aborted during the shrink", null));
            }
            return successor;
        });
    }

    private String describeMinority(Members members, Agreement.View view) {
        BitSet leftOut = view.leftOut(members.size());
        boolean anyLost = leftOut.stream()
                .mapToObj(rank -> detector.fate(members.jobRank(rank)))
                .anyMatch(fate -> fate != null && fate.kind() == Failure.Kind.LOST);
        return "no majority: only " + Members.list(view.alive()) + " can be reached, and " + Members.list(leftOut)
                + " may be carrying on elsewhere"
                + (anyLost ? ", as a closed connection is no proof of an end, and no witness has spoken" : "");
    }

    boolean mayBeRunningApart(int jobRank) {
        return loop.locked(() -> detector.mayBeRunningApart(jobRank));
    }

    /** Aborts the group, and tells every peer that it is out of the job, so that none can carry on with it. */
    void giveUpAllPeers(Group group, String reason) {
        loop.locked(() -> loop.guarded(() -> {
            detector.evictAll(reason);
            group.abort(reason, null);
            detector.livePeers().stream()
                    .forEach(peer -> detector.onDown(new Failure(Failure.Kind.SILENT, peer, reason)));
        }));
    }

    /** Needs the lock. */
    Group create(Lineage lineage, Members members, @Nullable Group parent) {
        Group group = groups.create(lineage, members, parent);
        news.catchUp(group);
        return group;
    }

    private Agreement.View agree(Group old, Agreement agreement) {
        Duration operationTimeout = Duration.ofNanos(old.operationTimeoutNanos());
        WaitOutcome outcome = loop.awaitCondition(
                () -> old.isAborted()
                        || old.isClosing()
                        || detector.ownFate() != null
                        || agreement.step(System.nanoTime()),
                Deadlines.after(operationTimeout));
        Failure outcast = detector.ownFate();
        if (outcast != null) {
            String text = "the other ranks have given up on this one: " + outcast.detail();
            throw refusal(old.members(), Failure.Kind.REFUSED, text);
        }
        old.requireOpen();
        Agreement.View view = agreement.decision();
        if (view != null) {
            return view;
        }
        if (outcome == WaitOutcome.TIMED_OUT) {
            BitSet absent = agreement.absent();
            String text = "shrink timed out after " + Deadlines.format(operationTimeout) + ": "
                    + (absent.isEmpty()
                            ? "it was waiting for a witness of a lost rank's end"
                            : Members.list(absent) + " did not call it");
            loop.guarded(() -> old.abort(text, null));
            throw refusal(old.members(), Failure.Kind.TIMEOUT, text);
        }
        String reason = old.isAborted() ? "it takes no part in the new group" : "its thread was interrupted in shrink";
        loop.guarded(() -> old.abort(reason, null));
        throw refusal(old.members(), Failure.Kind.ABORTED, reason);
    }

    private static CommException refusal(Members members, Failure.Kind kind, String detail) {
        return new Failure(kind, members.ownJobRank(), detail).toException(members, "shrink");
    }
}
