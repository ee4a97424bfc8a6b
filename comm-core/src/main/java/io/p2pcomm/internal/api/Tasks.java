package io.p2pcomm.internal.api;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Received;
import io.p2pcomm.internal.engine.Collective;
import io.p2pcomm.internal.engine.Group;
import io.p2pcomm.internal.engine.Message;
import io.p2pcomm.internal.engine.Regrouping;
import io.p2pcomm.internal.engine.Verb;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import java.util.BitSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Checks the arguments of messages, fences and splits, and makes their tasks. */
public final class Tasks {
    private Tasks() {}

    public static Task<@Nullable Void> send(Group group, Verb verb, CommBuffer buffer, int peer, long tag) {
        Buffer source = Checks.readable("send", buffer);
        return Task.withoutResult(
                group, Message.send(group, verb, source, Checks.rank("peer", peer, group.members()), tag));
    }

    public static Task<Received> recv(Group group, CommBuffer buffer, Collection<Integer> peers, long tag) {
        Message message =
                Message.receive(group, Checks.writable("receive", buffer), Checks.ranks(peers, group.members()), tag);
        return new Task<>(group, message, () -> new Received(message.source(), message.receivedCount()));
    }

    public static Task<byte[]> recvValue(Group group, int peer, long tag) {
        Message message = Message.receiveValue(group, Checks.ranks(List.of(peer), group.members()), tag);
        return new Task<>(group, message, message::receivedValue);
    }

    public static List<Integer> everyone(Group group) {
        return IntStream.range(0, group.members().size()).boxed().toList();
    }

    public static Task<List<byte[]>> fence(Group group, byte[] blob, Collection<Integer> ranks) {
        BitSet subset = Checks.ranks(ranks, group.members());
        if (!subset.get(group.members().rank())) {
            throw new IllegalArgumentException(
                    "rank " + group.members().rank() + " is not among the fence's ranks " + subset);
        }
        return Unsized.blobs(Regrouping.subset(group, subset), Verb.FENCE, Operation.FENCE, blob, Shape.NO_ROOT);
    }

    public static Group split(Group group, int color, int key) {
        int size = group.members().size();
        int[] pairs = new int[2 * size];
        Buffer mine = (Buffer) CommBuffer.of(new int[] {color, key});
        Collective call = new Collective()
                .sign(Verb.SPLIT, Operation.ALLGATHER, DataType.INT32, 0, Shape.NO_ROOT)
                .phase(Operation.ALLGATHER, DataType.INT32, 2, Shape.NO_ROOT, mine, (Buffer) CommBuffer.of(pairs));
        group.run(call);
        int[] ranks = IntStream.range(0, size)
                .filter(rank -> pairs[2 * rank] == color)
                .boxed()
                .sorted(Comparator.comparingInt(rank -> pairs[2 * rank + 1]))
                .mapToInt(Integer::intValue)
                .toArray();
        return Regrouping.split(group, call, color, ranks);
    }
}
