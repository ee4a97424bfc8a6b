package io.p2pcomm.internal.api;

import static io.p2pcomm.internal.engine.call.Collective.NO_COUNTS;
import static io.p2pcomm.internal.schedule.Shape.NO_ROOT;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.engine.call.Issuer;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import org.jspecify.annotations.Nullable;

/** Checks the arguments of each collective on buffers, and hands it to an {@link Issuer}. */
public final class CollectiveCalls {
    private CollectiveCalls() {}

    public static <R extends @Nullable Object> R barrier(Issuer<R> issuer) {
        return issuer.issue(Verb.BARRIER, Operation.BARRIER, 0, NO_COUNTS, NO_ROOT, null, null, null, false);
    }

    public static <R extends @Nullable Object> R barrier(Issuer<R> issuer, int root) {
        Checks.rank("root", root, issuer.members());
        return issuer.issue(Verb.BARRIER, Operation.BARRIER, 0, NO_COUNTS, root, null, null, null, false);
    }

    public static <R extends @Nullable Object> R broadcast(Issuer<R> issuer, CommBuffer buffer, int root) {
        Members members = issuer.members();
        Checks.rank("root", root, members);
        Buffer data =
                members.rank() == root ? Checks.readable("broadcast", buffer) : Checks.writable("broadcast", buffer);
        return issuer.issue(
                Verb.BROADCAST, Operation.BROADCAST, data.count(), NO_COUNTS, root, null, data, null, false);
    }

    public static <R extends @Nullable Object> R allgather(Issuer<R> issuer, CommBuffer send, CommBuffer recv) {
        Members members = issuer.members();
        Buffer share = Checks.readable("send", send);
        Buffer all = Checks.writable("receive", recv);
        boolean inPlace = Checks.shareOf(share, all, "receive", members);
        return issuer.issue(
                Verb.ALLGATHER, Operation.ALLGATHER, share.count(), NO_COUNTS, NO_ROOT, share, all, null, inPlace);
    }

    public static <R extends @Nullable Object> R allgatherv(
            Issuer<R> issuer, CommBuffer send, CommBuffer recv, long[] counts) {
        Members members = issuer.members();
        Buffer share = Checks.readable("send", send);
        Buffer all = Checks.writable("receive", recv);
        boolean inPlace = Checks.unevenShareOf(share, "send", all, "receive", counts, members);
        return issuer.issue(
                Verb.ALLGATHERV, Operation.ALLGATHERV, checksum(counts), counts, NO_ROOT, share, all, null, inPlace);
    }

    public static <R extends @Nullable Object> R gatherv(
            Issuer<R> issuer, CommBuffer send, @Nullable CommBuffer recv, long[] counts, int root) {
        Members members = issuer.members();
        Checks.rank("root", root, members);
        Buffer share = Checks.readable("send", send);
        Buffer all = members.rank() == root ? Checks.writable("receive", recv) : null;
        boolean inPlace = Checks.unevenShareOf(share, "send", all, "receive", counts, members);
        return issuer.issue(Verb.GATHERV, Operation.GATHER, checksum(counts), counts, root, share, all, null, inPlace);
    }

    public static <R extends @Nullable Object> R scatterv(
            Issuer<R> issuer, @Nullable CommBuffer send, long[] counts, CommBuffer recv, int root) {
        Members members = issuer.members();
        Checks.rank("root", root, members);
        Buffer share = Checks.writable("receive", recv);
        Buffer all = members.rank() == root ? Checks.readable("send", send) : null;
        boolean inPlace = Checks.unevenShareOf(share, "receive", all, "send", counts, members);
        return issuer.issue(
                Verb.SCATTERV, Operation.SCATTER, checksum(counts), counts, root, all, share, null, inPlace);
    }

    public static <R extends @Nullable Object> R reduceScatterv(
            Issuer<R> issuer, CommBuffer send, CommBuffer recv, long[] counts, ReduceOp op) {
        Members members = issuer.members();
        Buffer all = Checks.readable("send", send);
        Buffer share = Checks.writable("receive", recv);
        Checks.operator(op, all.type());
        boolean inPlace = Checks.unevenShareOf(share, "receive", all, "send", counts, members);
        for (long count : counts) {
            Checks.wholeGroups(op, count);
        }
        return issuer.issue(
                Verb.REDUCE_SCATTERV,
                Operation.REDUCE_SCATTER,
                checksum(counts),
                counts,
                NO_ROOT,
                all,
                share,
                op,
                inPlace);
    }

    /** Stands for the counts in a call's header, where ranks compare it. */
    private static long checksum(long[] counts) {
        long checksum = 0;
        for (long count : counts) {
            checksum = Long.rotateLeft((checksum + count) * 0x9E3779B97F4A7C15L, 29);
        }
        return checksum;
    }

    public static <R extends @Nullable Object> R reduce(
            Issuer<R> issuer, CommBuffer send, @Nullable CommBuffer recv, ReduceOp op, int root) {
        Members members = issuer.members();
        Checks.rank("root", root, members);
        Buffer output = members.rank() == root ? Checks.writable("receive", recv) : null;
        Buffer input = Checks.readable("send", send);
        boolean inPlace = checkReduction(input, output, op);
        return issuer.issue(Verb.REDUCE, Operation.REDUCE, input.count(), NO_COUNTS, root, input, output, op, inPlace);
    }

    public static <R extends @Nullable Object> R allreduce(
            Issuer<R> issuer, CommBuffer send, CommBuffer recv, ReduceOp op) {
        Buffer output = Checks.writable("receive", recv);
        Buffer input = Checks.readable("send", send);
        boolean inPlace = checkReduction(input, output, op);
        return issuer.issue(
                Verb.ALLREDUCE, Operation.ALLREDUCE, input.count(), NO_COUNTS, NO_ROOT, input, output, op, inPlace);
    }

    public static <R extends @Nullable Object> R prefixSum(
            Issuer<R> issuer,
            boolean exclusive,
            CommBuffer send,
            CommBuffer recv,
            ReduceOp op,
            @Nullable CommBuffer initial) {
        Members members = issuer.members();
        if (ReduceOp.AVG.equals(op)) {
            throw new IllegalArgumentException("AVG is not an operator for prefix sums");
        }
        Buffer output = Checks.writable("receive", recv);
        Buffer start = initial == null && !exclusive ? null : Checks.readable("initial", initial);
        if (start != null) {
            Checks.alike(output, start, "initial");
            Checks.apart(start, output);
        }
        Verb verb = exclusive ? Verb.EXCLUSIVE_PREFIX_SUM : Verb.PREFIX_SUM;
        Operation operation = exclusive ? Operation.EXCLUSIVE_PREFIX_SUM : Operation.PREFIX_SUM;
        Buffer input = Checks.readable("send", send);
        boolean inPlace = checkReduction(input, output, op);
        return issuer.issue(issuer.blankCall()
                .fill(verb, operation, input.count(), NO_COUNTS, NO_ROOT, input, output, op, inPlace)
                .startingFrom(members.rank() == 0 ? start : null));
    }

    public static <R extends @Nullable Object> R reduceScatter(
            Issuer<R> issuer, CommBuffer send, CommBuffer recv, ReduceOp op) {
        Members members = issuer.members();
        Buffer all = Checks.readable("send", send);
        Buffer share = Checks.writable("receive", recv);
        Checks.operator(op, all.type());
        Checks.wholeGroups(op, share.count());
        boolean inPlace = Checks.shareOf(share, all, "send", members);
        return issuer.issue(
                Verb.REDUCE_SCATTER,
                Operation.REDUCE_SCATTER,
                share.count(),
                NO_COUNTS,
                NO_ROOT,
                all,
                share,
                op,
                inPlace);
    }

    public static <R extends @Nullable Object> R gather(
            Issuer<R> issuer, CommBuffer send, @Nullable CommBuffer recv, int root) {
        Members members = issuer.members();
        Checks.rank("root", root, members);
        Buffer share = Checks.readable("send", send);
        Buffer all = members.rank() == root ? Checks.writable("receive", recv) : null;
        boolean inPlace = all != null && Checks.shareOf(share, all, "receive", members);
        return issuer.issue(Verb.GATHER, Operation.GATHER, share.count(), NO_COUNTS, root, share, all, null, inPlace);
    }

    public static <R extends @Nullable Object> R scatter(
            Issuer<R> issuer, @Nullable CommBuffer send, CommBuffer recv, int root) {
        Members members = issuer.members();
        Checks.rank("root", root, members);
        Buffer share = Checks.writable("receive", recv);
        Buffer all = members.rank() == root ? Checks.readable("send", send) : null;
        boolean inPlace = all != null && Checks.shareOf(share, all, "send", members);
        return issuer.issue(Verb.SCATTER, Operation.SCATTER, share.count(), NO_COUNTS, root, all, share, null, inPlace);
    }

    public static <R extends @Nullable Object> R alltoall(Issuer<R> issuer, CommBuffer send, CommBuffer recv) {
        Members members = issuer.members();
        Buffer input = Checks.readable("send", send);
        Buffer output = Checks.writable("receive", recv);
        Checks.alike(input, output, "receive");
        Checks.apart(input, output);
        if (input.count() % members.size() != 0) {
            throw new IllegalArgumentException("the send buffer's " + input.count()
                    + " elements cannot be shared equally by " + members.size() + " ranks");
        }
        long share = input.count() / members.size();
        return issuer.issue(Verb.ALLTOALL, Operation.ALLTOALL, share, NO_COUNTS, NO_ROOT, input, output, null, false);
    }

    public static <R extends @Nullable Object> R alltoallv(
            Issuer<R> issuer, CommBuffer send, long[] sendCounts, CommBuffer recv, long[] recvCounts) {
        Members members = issuer.members();
        Buffer input = Checks.readable("send", send);
        Buffer output = Checks.writable("receive", recv);
        Checks.sameType(input, output);
        Checks.counts(sendCounts, input, "send", members);
        Checks.counts(recvCounts, output, "receive", members);
        Checks.apart(input, output);
        int rank = members.rank();
        if (sendCounts[rank] != recvCounts[rank]) {
            throw new IllegalArgumentException("rank " + rank + " would send itself " + sendCounts[rank]
                    + " elements and receive " + recvCounts[rank]);
        }
        return issuer.issue(issuer.blankCall()
                .sign(Verb.ALLTOALLV, Operation.ALLTOALLV, input.type(), 0, NO_ROOT)
                .phase(Operation.ALLTOALLV, input.type(), 0, NO_ROOT, input, output)
                .exchanging(sendCounts, recvCounts));
    }

    /** Returns whether a reduction works in place. */
    private static boolean checkReduction(Buffer input, @Nullable Buffer output, ReduceOp op) {
        Checks.operator(op, input.type());
        Checks.wholeGroups(op, input.count());
        if (output == null) {
            return false;
        }
        Checks.alike(input, output, "receive");
        return Checks.inPlace(input, output, 0);
    }
}
