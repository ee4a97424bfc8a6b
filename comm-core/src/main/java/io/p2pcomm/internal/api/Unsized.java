package io.p2pcomm.internal.api;

import static io.p2pcomm.internal.engine.call.Message.MAX_VALUE_BYTES;
import static io.p2pcomm.internal.schedule.Shape.NO_ROOT;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.engine.Allocator;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * A collective whose sizes only the senders know. The counts go first and the data follows, as two phases of one call.
 * Between them, each receiver makes room for what is coming.
 */
public final class Unsized {
    /** The largest share of a buffer that a peer may announce. */
    private static final long MAX_SHARE_BYTES = 1L << 40;

    private final Communicator group;
    private final Collective call;
    private final Operation operation;
    private final DataType type;
    private final int root;

    /** What the first phase brings: each rank's count, or the one of a broadcast. */
    private final long[] counts;

    private @Nullable Buffer data;
    private @Nullable Blobs blobs;

    private Unsized(Communicator group, Verb verb, Operation operation, DataType type, int root) {
        this.group = group;
        this.call = new Collective().sign(verb, operation, type, 0, root);
        this.operation = operation;
        this.type = type;
        this.root = root;
        this.counts =
                new long[operation == Operation.BROADCAST ? 1 : group.members().size()];
    }

    /** Gathers into a buffer that the library allocates where {@code send} is. */
    public static <R> Task<R> allgatherv(
            Communicator group, CommBuffer send, BiFunction<CommBuffer, long[], R> result) {
        Buffer share = Checks.readable("send", send);
        Unsized it = new Unsized(group, Verb.ALLGATHERV_FINDING_COUNTS, Operation.ALLGATHERV, share.type(), NO_ROOT);
        it.announce(Operation.ALLGATHER, new long[] {share.count()});
        return it.intoNewBuffer(share, Collective.NO_COUNTS, result);
    }

    /** Exchanges shares, into a buffer that the library allocates where {@code send} is. */
    public static <R> Task<R> alltoallv(
            Communicator group, CommBuffer send, long[] sendCounts, BiFunction<CommBuffer, long[], R> result) {
        Buffer shares = Checks.readable("send", send);
        Checks.counts(sendCounts, shares, "send", group.members());
        Unsized it = new Unsized(group, Verb.ALLTOALLV_FINDING_COUNTS, Operation.ALLTOALLV, shares.type(), NO_ROOT);
        it.announce(Operation.ALLTOALL, sendCounts);
        return it.intoNewBuffer(shares, sendCounts, result);
    }

    /** Returns every rank's blob. The operation is {@code FENCE} or {@code ALLGATHERV}; ranks only compare the root. */
    public static Task<List<byte[]>> blobs(Communicator group, Verb verb, Operation operation, byte[] blob, int root) {
        Buffer share = Blobs.wrap(blob);
        Unsized it = new Unsized(group, verb, operation, DataType.INT8, root);
        it.announce(Operation.ALLGATHER, new long[] {blob.length});
        return it.intoBlobs(share, Collective.NO_COUNTS, NO_ROOT);
    }

    /** Returns every rank's blob on the root, and none elsewhere. */
    public static Task<List<byte[]>> gather(Communicator group, byte[] blob, int root) {
        Buffer share = Blobs.wrap(blob);
        Unsized it = new Unsized(group, Verb.GATHER_VALUE, Operation.GATHER, DataType.INT8, root);
        // All ranks learn all lengths, since the longest decides how many steps the gather takes.
        it.announce(Operation.ALLGATHER, new long[] {blob.length});
        return it.intoBlobs(share, Collective.NO_COUNTS, root);
    }

    /** Gives each rank its blob, and returns the one from each. */
    public static Task<List<byte[]>> alltoall(Communicator group, List<byte[]> outgoing) {
        long[] lengths = Blobs.lengthsOf(outgoing);
        Unsized it = new Unsized(group, Verb.ALLTOALL_VALUE, Operation.ALLTOALLV, DataType.INT8, NO_ROOT);
        it.announce(Operation.ALLTOALL, lengths);
        return it.intoBlobs(Blobs.joined(outgoing, lengths), lengths, NO_ROOT);
    }

    /** Returns this rank's blob among the root's. The other ranks give none. */
    public static Task<byte[]> scatter(Communicator group, List<byte[]> outgoing, int root) {
        long[] lengths = Blobs.lengthsOf(outgoing);
        Buffer shares = outgoing.isEmpty() ? null : Blobs.joined(outgoing, lengths);
        Unsized it = new Unsized(group, Verb.SCATTER_VALUE, Operation.SCATTER, DataType.INT8, root);
        it.announceFromRoot(lengths).then(next -> {
            it.checkedTotal(MAX_VALUE_BYTES);
            Buffer room = it.roomForOne(it.counts[group.members().rank()]);
            next.phase(Operation.SCATTER, DataType.INT8, 0, root, shares, room).exchanging(it.counts, it.counts);
            return true;
        });
        return new Task<>(group, it.call, () -> it.receivedBlobs().getFirst());
    }

    /** Returns the root's blob. */
    public static Task<byte[]> broadcast(Communicator group, byte[] blob, int root) {
        boolean isRoot = group.members().rank() == Checks.rank("root", root, group.members());
        Buffer own = Blobs.wrap(blob);
        Unsized it = new Unsized(group, Verb.BROADCAST_VALUE, Operation.BROADCAST, DataType.INT8, root);
        it.announceFromRoot(new long[] {blob.length}).then(next -> {
            long length = it.checkedTotal(MAX_VALUE_BYTES);
            next.phase(Operation.BROADCAST, DataType.INT8, length, root, null, isRoot ? own : it.roomForOne(length));
            return true;
        });
        return new Task<>(
                group, it.call, () -> isRoot ? blob : it.receivedBlobs().getFirst());
    }

    /** Sets the first phase: an allgather of one count, or an alltoall of one for each rank. */
    private void announce(Operation exchange, long[] ownCounts) {
        call.phase(exchange, DataType.INT64, 1, NO_ROOT, wrap(ownCounts), wrap(counts));
    }

    private Collective announceFromRoot(long[] ownCounts) {
        System.arraycopy(ownCounts, 0, counts, 0, ownCounts.length);
        return call.phase(Operation.BROADCAST, DataType.INT64, counts.length, root, null, wrap(counts));
    }

    private <R> Task<R> intoNewBuffer(Buffer send, long[] sendCounts, BiFunction<CommBuffer, long[], R> result) {
        Allocator.ForCall allocator = group.allocatorFor(call, type, send.device());
        call.holding(send).then(next -> {
            data = allocator.poll(checkedTotal(MAX_SHARE_BYTES));
            if (data == null) {
                return false;
            }
            next.phase(operation, type, 0, NO_ROOT, send, data).exchanging(sendCounts, counts);
            return true;
        });
        return new Task<>(group, call, () -> result.apply(Objects.requireNonNull(data), counts));
    }

    /** @param receiver the one rank that gets the blobs, or {@code NO_ROOT} if all do */
    private Task<List<byte[]>> intoBlobs(Buffer send, long[] sendCounts, int receiver) {
        call.holding(send).then(next -> {
            checkedTotal(MAX_VALUE_BYTES);
            blobs = receiver == NO_ROOT || receiver == group.members().rank() ? new Blobs(counts) : null;
            next.phase(operation, type, 0, receiver, send, blobs == null ? null : blobs.room())
                    .exchanging(sendCounts, counts);
            return true;
        });
        return new Task<>(group, call, this::receivedBlobs);
    }

    private Buffer roomForOne(long length) {
        blobs = new Blobs(new long[] {length});
        return blobs.room();
    }

    private List<byte[]> receivedBlobs() {
        return blobs == null ? List.of() : blobs.received();
    }

    /** Adds up the counts that have come, and refuses one that is over the limit before anything is allocated. */
    private long checkedTotal(long limitBytes) {
        long limit = limitBytes / type.byteSize();
        boolean allFromRoot = operation == Operation.BROADCAST || operation == Operation.SCATTER;
        long total = 0;
        for (int rank = 0; rank < counts.length; rank++) {
            if (counts[rank] < 0 || counts[rank] > limit) {
                throw new CommException("rank " + (allFromRoot ? root : rank) + " announced " + counts[rank]
                        + " elements, and the limit is " + limit);
            }
            total += counts[rank];
        }
        return total;
    }

    private static Buffer wrap(long[] words) {
        return Buffer.wrap(MemorySegment.ofArray(words), DataType.INT64);
    }
}
