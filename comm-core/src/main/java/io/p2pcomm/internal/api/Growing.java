package io.p2pcomm.internal.api;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.bootstrap.config.Ranks;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.wiring.Generations;
import io.p2pcomm.internal.wiring.Membership;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One call of {@code grow()}, on a member.
 *
 * <ol>
 *   <li>Rank 0 says how many newcomers are waiting. Mostly that is none, and the call is over.
 *   <li>Members and newcomers join as a new job, beside the old one, in a limited time.
 *   <li>If all members have got that far, they shrink a copy of their group. Its survivors agree on who they are whoever dies
 *       meanwhile, and the job has grown if they are everybody.
 *   <li>A barrier in the new job tells the newcomers. Otherwise the new job is ended, and they go back to waiting.
 * </ol>
 */
public final class Growing {
    private static final Logger LOG = LoggerFactory.getLogger(Growing.class);

    private enum Decision {
        GROWN,
        /** No member that is still in the job can have decided otherwise. */
        NOT_GROWN,
        /** This member has lost its part in the decision. */
        UNKNOWN
    }

    private final Membership member;
    private final Generations generations;
    private final Communicator group;
    private final int size;

    /** Only rank 0 has them. */
    private final List<String> newcomers;

    private boolean exchanged;

    private Growing(Membership member, List<String> newcomers) {
        this.member = member;
        this.generations = member.generations();
        this.group = member.group();
        this.size = member.worldSize();
        this.newcomers = newcomers;
    }

    public static Optional<Membership> grow(Membership member) {
        Communicator group = member.group();
        if (!member.generations().canGrow()) {
            return Optional.empty();
        }
        if (member.hasGrown()) {
            throw new IllegalStateException("this communicator has grown already; call grow() on the larger one");
        }
        List<String> waiting = member.generations().newcomers(member);
        int[] count = {member.rank() == 0 ? Math.min(waiting.size(), Ranks.LARGEST_WORLD - member.worldSize()) : 0};
        List<String> newcomers = waiting.subList(0, count[0]);
        group.run(new Collective()
                .sign(Verb.GROW, Operation.BROADCAST, DataType.INT32, 0, 0)
                .phase(Operation.BROADCAST, DataType.INT32, 1, 0, null, (Buffer) CommBuffer.of(count)));
        return count[0] == 0 ? Optional.empty() : new Growing(member, newcomers).admit(count[0]);
    }

    private Optional<Membership> admit(int count) {
        Communicator ballot = Tasks.split(group, 0, 0).run();
        Membership next = null;
        Decision decision = Decision.NOT_GROWN;
        try {
            next = join(size + count);
            if (allAreReady(next != null && meet(next))) {
                decision = Decision.UNKNOWN;
                decision = decide(ballot);
            }
        } finally {
            if (next != null && decision != Decision.GROWN) {
                discard(next, decision);
            }
            closeQuietly(ballot::shutDown);
        }
        generations.onAdmission(decision == Decision.GROWN);
        if (next == null || decision != Decision.GROWN) {
            // If a member was lost, this says which.
            group.run(Generations.barrier());
            return Optional.empty();
        }
        member.markGrown();
        next.group().setOperationTimeout(group.operationTimeout());
        try {
            var _ = next.group().start(Generations.barrier(), () -> true);
        } catch (CommException _) {
            // The job has grown all the same, and its next call names the rank that it has lost since.
        }
        return Optional.of(next);
    }

    private @Nullable Membership join(int newSize) {
        try {
            return generations.joinNext(member, newSize, this::exchange);
        } catch (CommException | IllegalArgumentException e) {
            LOG.warn("rank {} could not take in the newcomers: {}", member.rank(), e.getMessage());
            if (!exchanged) {
                gather("");
            }
            return null;
        }
    }

    private List<String> exchange(String ownAddress) {
        List<String> blobs = gather(ownAddress);
        if (blobs.contains("")) {
            throw new CommException("rank " + blobs.indexOf("") + " cannot listen for them");
        }
        List<String> table = new ArrayList<>();
        blobs.forEach(blob -> table.add(blob.lines().findFirst().orElseThrow()));
        blobs.getFirst()
                .lines()
                .skip(1)
                .forEach(line ->
                        table.add(PeerAddress.parse(line).asRank(table.size()).toString()));
        if (member.rank() == 0) {
            generations.admit(table);
        }
        return table;
    }

    /** Rank 0 adds the newcomers' addresses to its own. A member that has none gives nothing. */
    private List<String> gather(String ownAddress) {
        exchanged = true;
        String text = ownAddress.isEmpty() ? "" : ownAddress + "\n" + String.join("\n", newcomers);
        return Unsized.blobs(
                        group, Verb.GROW, Operation.ALLGATHERV, text.getBytes(StandardCharsets.UTF_8), Shape.NO_ROOT)
                .run()
                .stream()
                .map(blob -> new String(blob, StandardCharsets.UTF_8))
                .toList();
    }

    /** Joining lets a death in its last round pass; this does not. */
    private boolean meet(Membership next) {
        try {
            return next.group().start(Generations.barrier(), () -> true).await(generations.admissionTimeout());
        } catch (CommException _) {
            return false;
        }
    }

    private boolean allAreReady(boolean ready) {
        int[] least = {ready ? 1 : 0};
        Buffer vote = (Buffer) CommBuffer.of(least);
        group.run(new Collective()
                .sign(Verb.GROW, Operation.ALLREDUCE, DataType.INT32, 0, Shape.NO_ROOT)
                .phase(Operation.ALLREDUCE, DataType.INT32, 1, Shape.NO_ROOT, vote, vote)
                .reducing(ReduceOp.MIN)
                .inPlace(true));
        return least[0] == 1;
    }

    /** A member that never gets here leaves the ballot, and so is not among its survivors. */
    private Decision decide(Communicator ballot) {
        try {
            Communicator survivors = ballot.shrink(Function.identity());
            closeQuietly(survivors::shutDown);
            return survivors.members().size() == size ? Decision.GROWN : Decision.NOT_GROWN;
        } catch (CommException _) {
            return Decision.UNKNOWN;
        }
    }

    /** A member that froze with everybody's vote in hand would otherwise wake, and carry on with the new job alone. */
    private static void discard(Membership next, Decision decision) {
        if (decision == Decision.NOT_GROWN) {
            next.group().giveUpAllPeers("the job did not grow");
        }
        next.abort();
        closeQuietly(next::shutDown);
    }

    private static void closeQuietly(Runnable shutDown) {
        try {
            shutDown.run();
        } catch (CommException _) {
            // Whatever went wrong, the old communicator's next call says so.
        }
    }
}
