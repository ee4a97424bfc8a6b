package io.p2pcomm.internal.api;

import static io.p2pcomm.internal.schedule.Shape.NO_ROOT;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import org.jspecify.annotations.Nullable;

/** Checks the arguments of each collective on buffers, and fills in its call, for blocking and async use alike. */
public final class CollectiveCalls {
    private CollectiveCalls() {}

    public static Collective barrier(Collective call) {
        return fill(call, Verb.BARRIER, Operation.BARRIER, DataType.INT8, 0, NO_ROOT, null, null);
    }

    public static Collective barrier(Collective call, Members members, int root) {
        Checks.rank("root", root, members);
        return fill(call, Verb.BARRIER, Operation.BARRIER, DataType.INT8, 0, root, null, null);
    }

    public static Collective broadcast(Collective call, Members members, CommBuffer buffer, int root) {
        Checks.rank("root", root, members);
        Buffer data =
                members.rank() == root ? Checks.readable("broadcast", buffer) : Checks.writable("broadcast", buffer);
        return fill(call, Verb.BROADCAST, Operation.BROADCAST, data.type(), data.count(), root, null, data);
    }

    public static Collective allgather(Collective call, Members members, CommBuffer send, CommBuffer recv) {
        Buffer share = Checks.readable("send", send);
        Buffer all = Checks.writable("receive", recv);
        boolean inPlace = Checks.shareOf(share, all, "receive", members);
        return fill(call, Verb.ALLGATHER, Operation.ALLGATHER, share.type(), share.count(), NO_ROOT, share, all)
                .inPlace(inPlace);
    }

    public static Collective allgatherv(
            Collective call, Members members, CommBuffer send, CommBuffer recv, long[] counts) {
        Buffer share = Checks.readable("send", send);
        Buffer all = Checks.writable("receive", recv);
        boolean inPlace = Checks.unevenShareOf(share, "send", all, "receive", counts, members);
        return call.sign(Verb.ALLGATHERV, Operation.ALLGATHERV, share.type(), checksum(counts), NO_ROOT)
                .phase(Operation.ALLGATHERV, share.type(), 0, NO_ROOT, share, all)
                .receiving(counts)
                .inPlace(inPlace);
    }

    public static Collective gatherv(
            Collective call, Members members, CommBuffer send, @Nullable CommBuffer recv, long[] counts, int root) {
        Checks.rank("root", root, members);
        Buffer share = Checks.readable("send", send);
        Buffer all = members.rank() == root ? Checks.writable("receive", recv) : null;
        boolean inPlace = Checks.unevenShareOf(share, "send", all, "receive", counts, members);
        return call.sign(Verb.GATHERV, Operation.GATHER, share.type(), checksum(counts), root)
                .phase(Operation.GATHER, share.type(), 0, root, share, all)
                .receiving(counts)
                .inPlace(inPlace);
    }

    public static Collective scatterv(
            Collective call, Members members, @Nullable CommBuffer send, long[] counts, CommBuffer recv, int root) {
        Checks.rank("root", root, members);
        Buffer share = Checks.writable("receive", recv);
        Buffer all = members.rank() == root ? Checks.readable("send", send) : null;
        boolean inPlace = Checks.unevenShareOf(share, "receive", all, "send", counts, members);
        return call.sign(Verb.SCATTERV, Operation.SCATTER, share.type(), checksum(counts), root)
                .phase(Operation.SCATTER, share.type(), 0, root, all, share)
                .exchanging(counts, counts)
                .inPlace(inPlace);
    }

    public static Collective reduceScatterv(
            Collective call, Members members, CommBuffer send, CommBuffer recv, long[] counts, ReduceOp op) {
        Buffer all = Checks.readable("send", send);
        Buffer share = Checks.writable("receive", recv);
        Checks.operator(op, all.type());
        boolean inPlace = Checks.unevenShareOf(share, "receive", all, "send", counts, members);
        long longest = 0;
        for (long count : counts) {
            Checks.wholeGroups(op, count);
            longest = Math.max(longest, count);
        }
        return call.sign(Verb.REDUCE_SCATTERV, Operation.REDUCE_SCATTER, all.type(), checksum(counts), NO_ROOT)
                .phase(Operation.REDUCE_SCATTER, all.type(), longest, NO_ROOT, all, share)
                .exchanging(counts, counts)
                .reducing(op)
                .inPlace(inPlace);
    }

    /** Stands for the counts in a call's header, where ranks compare it. */
    private static long checksum(long[] counts) {
        long checksum = 0;
        for (long count : counts) {
            checksum = Long.rotateLeft((checksum + count) * 0x9E3779B97F4A7C15L, 29);
        }
        return checksum;
    }

    public static Collective reduce(
            Collective call, Members members, CommBuffer send, @Nullable CommBuffer recv, ReduceOp op, int root) {
        Checks.rank("root", root, members);
        Buffer output = members.rank() == root ? Checks.writable("receive", recv) : null;
        return reduction(call, Verb.REDUCE, Operation.REDUCE, send, output, op, root);
    }

    public static Collective allreduce(Collective call, CommBuffer send, CommBuffer recv, ReduceOp op) {
        return reduction(
                call, Verb.ALLREDUCE, Operation.ALLREDUCE, send, Checks.writable("receive", recv), op, NO_ROOT);
    }

    public static Collective prefixSum(
            Collective call,
            Members members,
            boolean exclusive,
            CommBuffer send,
            CommBuffer recv,
            ReduceOp op,
            @Nullable CommBuffer initial) {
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
        return reduction(call, verb, operation, send, output, op, NO_ROOT)
                .startingFrom(members.rank() == 0 ? start : null);
    }

    public static Collective reduceScatter(
            Collective call, Members members, CommBuffer send, CommBuffer recv, ReduceOp op) {
        Buffer all = Checks.readable("send", send);
        Buffer share = Checks.writable("receive", recv);
        Checks.operator(op, all.type());
        Checks.wholeGroups(op, share.count());
        boolean inPlace = Checks.shareOf(share, all, "send", members);
        return fill(call, Verb.REDUCE_SCATTER, Operation.REDUCE_SCATTER, all.type(), share.count(), NO_ROOT, all, share)
                .reducing(op)
                .inPlace(inPlace);
    }

    public static Collective gather(
            Collective call, Members members, CommBuffer send, @Nullable CommBuffer recv, int root) {
        Checks.rank("root", root, members);
        Buffer share = Checks.readable("send", send);
        Buffer all = members.rank() == root ? Checks.writable("receive", recv) : null;
        boolean inPlace = all != null && Checks.shareOf(share, all, "receive", members);
        return fill(call, Verb.GATHER, Operation.GATHER, share.type(), share.count(), root, share, all)
                .inPlace(inPlace);
    }

    public static Collective scatter(
            Collective call, Members members, @Nullable CommBuffer send, CommBuffer recv, int root) {
        Checks.rank("root", root, members);
        Buffer share = Checks.writable("receive", recv);
        Buffer all = members.rank() == root ? Checks.readable("send", send) : null;
        boolean inPlace = all != null && Checks.shareOf(share, all, "send", members);
        return fill(call, Verb.SCATTER, Operation.SCATTER, share.type(), share.count(), root, all, share)
                .inPlace(inPlace);
    }

    public static Collective alltoall(Collective call, Members members, CommBuffer send, CommBuffer recv) {
        Buffer input = Checks.readable("send", send);
        Buffer output = Checks.writable("receive", recv);
        Checks.alike(input, output, "receive");
        Checks.apart(input, output);
        if (input.count() % members.size() != 0) {
            throw new IllegalArgumentException("the send buffer's " + input.count()
                    + " elements cannot be shared equally by " + members.size() + " ranks");
        }
        long share = input.count() / members.size();
        return fill(call, Verb.ALLTOALL, Operation.ALLTOALL, input.type(), share, NO_ROOT, input, output);
    }

    public static Collective alltoallv(
            Collective call, Members members, CommBuffer send, long[] sendCounts, CommBuffer recv, long[] recvCounts) {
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
        return fill(call, Verb.ALLTOALLV, Operation.ALLTOALLV, input.type(), 0, NO_ROOT, input, output)
                .exchanging(sendCounts, recvCounts);
    }

    private static Collective reduction(
            Collective call,
            Verb verb,
            Operation operation,
            CommBuffer send,
            @Nullable Buffer output,
            ReduceOp op,
            int root) {
        Buffer input = Checks.readable("send", send);
        Checks.operator(op, input.type());
        Checks.wholeGroups(op, input.count());
        boolean inPlace = false;
        if (output != null) {
            Checks.alike(input, output, "receive");
            inPlace = Checks.inPlace(input, output, 0);
        }
        return fill(call, verb, operation, input.type(), input.count(), root, input, output)
                .reducing(op)
                .inPlace(inPlace);
    }

    private static Collective fill(
            Collective call,
            Verb verb,
            Operation operation,
            DataType type,
            long count,
            int root,
            @Nullable Buffer send,
            @Nullable Buffer recv) {
        return call.sign(verb, operation, type, count, root).phase(operation, type, count, root, send, recv);
    }
}
