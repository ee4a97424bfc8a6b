package io.p2pcomm.internal.api;

import static io.p2pcomm.internal.engine.call.Message.MAX_VALUE_BYTES;
import static io.p2pcomm.internal.schedule.Shape.NO_ROOT;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.engine.GroupHandle;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** Collectives whose sizes only their senders know: the sizes go first, as a phase of the same call. */
public final class Unsized {
    /** The largest share that a peer may announce to allgatherv. */
    private static final long MAX_SHARE_BYTES = 1L << 40;

    private static final int MAX_ARRAY_BYTES = Integer.MAX_VALUE - 8;

    /** Makes the buffer to gather into. Null means that it is not ready yet, and is to be asked for again. */
    @FunctionalInterface
    private interface Room {
        @Nullable
        Buffer forCount(long count);
    }

    private Unsized() {}

    /** Gathers into a buffer that the library allocates where {@code send} is. */
    public static <R> Task<R> allgatherv(GroupHandle group, CommBuffer send, BiFunction<CommBuffer, long[], R> result) {
        Buffer share = Checks.readable("send", send);
        DataType type = share.type();
        Collective call = new Collective().sign(Verb.ALLGATHERV_FINDING_COUNTS, Operation.ALLGATHERV, type, 0, NO_ROOT);
        Room room = group.allocatorFor(call, type, share.device())::poll;
        return gather(group, call, Operation.ALLGATHERV, share, MAX_SHARE_BYTES, room, result);
    }

    /** Returns every rank's blob. The operation is {@code FENCE} or {@code ALLGATHERV}. */
    public static Task<List<byte[]>> blobs(GroupHandle group, Verb verb, Operation operation, byte[] blob, int root) {
        Collective call = new Collective().sign(verb, operation, DataType.INT8, 0, root);
        return gather(group, call, operation, wrap(blob), MAX_VALUE_BYTES, Unsized::collected, Unsized::cut);
    }

    /** Returns the root's blob. */
    public static Task<byte[]> broadcast(GroupHandle group, byte[] blob, int root) {
        boolean isRoot = group.members().rank() == Checks.rank("root", root, group.members());
        long[] length = {wrap(blob).count()};
        AtomicReference<byte[]> data = new AtomicReference<>(blob);
        Collective call = new Collective()
                .sign(Verb.BROADCAST_VALUE, Operation.BROADCAST, DataType.INT8, 0, root)
                .phase(Operation.BROADCAST, DataType.INT64, 1, root, null, wrap(length))
                .then(next -> {
                    byte[] bytes = isRoot ? blob : new byte[(int) checked(length[0], MAX_VALUE_BYTES, root)];
                    data.set(bytes);
                    next.phase(Operation.BROADCAST, DataType.INT8, bytes.length, root, null, wrap(bytes));
                    return true;
                });
        return new Task<>(group, call, () -> Objects.requireNonNull(data.get()));
    }

    /** Wraps an encoded value or a blob. */
    public static Buffer wrap(byte[] blob) {
        if (blob.length > MAX_VALUE_BYTES) {
            throw new IllegalArgumentException(
                    "a value of " + blob.length + " bytes is over the limit of " + MAX_VALUE_BYTES + "; send a buffer");
        }
        return Buffer.wrap(MemorySegment.ofArray(blob), DataType.INT8);
    }

    private static Buffer wrap(long[] words) {
        return Buffer.wrap(MemorySegment.ofArray(words), DataType.INT64);
    }

    private static <R> Task<R> gather(
            GroupHandle group,
            Collective call,
            Operation operation,
            Buffer share,
            long limitBytes,
            Room room,
            BiFunction<CommBuffer, long[], R> result) {
        long[] counts = new long[group.members().size()];
        AtomicReference<Buffer> all = new AtomicReference<>();
        call.phase(Operation.ALLGATHER, DataType.INT64, 1, NO_ROOT, wrap(new long[] {share.count()}), wrap(counts))
                .holding(share)
                .then(next -> {
                    long total = 0;
                    for (int rank = 0; rank < counts.length; rank++) {
                        total += checked(counts[rank], limitBytes / share.type().byteSize(), rank);
                    }
                    Buffer into = room.forCount(total);
                    if (into == null) {
                        return false;
                    }
                    all.set(into);
                    next.phase(operation, share.type(), 0, NO_ROOT, share, into).receiving(counts);
                    return true;
                });
        return new Task<>(group, call, () -> result.apply(Objects.requireNonNull(all.get()), counts));
    }

    private static long checked(long count, long limit, int rank) {
        if (count < 0 || count > limit) {
            throw new CommException("rank " + rank + " announced " + count + " elements, and the limit is " + limit);
        }
        return count;
    }

    /** Memory that needs no closing, whichever way the call ends. */
    private static Buffer collected(long bytes) {
        MemorySegment memory = bytes <= MAX_ARRAY_BYTES
                ? MemorySegment.ofArray(new byte[(int) bytes])
                : Arena.ofAuto().allocate(bytes);
        return Buffer.wrap(memory, DataType.INT8);
    }

    private static List<byte[]> cut(CommBuffer all, long[] lengths) {
        List<byte[]> blobs = new ArrayList<>();
        long offset = 0;
        for (long length : lengths) {
            blobs.add(all.segment().asSlice(offset, length).toArray(ValueLayout.JAVA_BYTE));
            offset += length;
        }
        return List.copyOf(blobs);
    }
}
