package io.p2pcomm.internal.api;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Received;
import io.p2pcomm.Request;
import io.p2pcomm.internal.engine.Communicator;
import io.p2pcomm.internal.engine.FinishedRequest;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Verb;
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
    /** In a split each rank gives its color, its key, and whether it is at its limit of groups. */
    private static final int WISH_INTS = 3;

    private Tasks() {}

    /** Does a blocking send. */
    public static void sendNow(Communicator group, CommBuffer buffer, int peer, long tag) {
        Buffer source = Checks.readable("send", buffer);
        if (!group.sendAtOnce(source, Checks.rank("peer", peer, group.members()), tag, true)) {
            send(group, Verb.SEND, buffer, peer, tag).run();
        }
    }

    public static Request<@Nullable Void> startSend(Communicator group, CommBuffer buffer, int peer, long tag) {
        Buffer source = Checks.readable("send", buffer);
        return group.sendAtOnce(source, Checks.rank("peer", peer, group.members()), tag, false)
                ? FinishedRequest.SUCCEEDED
                : send(group, Verb.SEND, buffer, peer, tag).start();
    }

    /** Does a blocking receive from one peer. */
    public static Received recvNow(Communicator group, CommBuffer buffer, int peer, long tag) {
        Buffer target = Checks.writable("receive", buffer);
        Received received = group.receiveAtOnce(target, Checks.rank("peer", peer, group.members()), tag);
        return received != null
                ? received
                : recv(group, buffer, List.of(peer), tag).run();
    }

    public static Task<@Nullable Void> send(Communicator group, Verb verb, CommBuffer buffer, int peer, long tag) {
        Buffer source = Checks.readable("send", buffer);
        return Task.withoutResult(
                group, Message.send(group.members(), verb, source, Checks.rank("peer", peer, group.members()), tag));
    }

    public static Task<Received> recv(Communicator group, CommBuffer buffer, Collection<Integer> peers, long tag) {
        Message message = Message.receive(
                group.members(), Checks.writable("receive", buffer), Checks.ranks(peers, group.members()), tag);
        return new Task<>(group, message, () -> new Received(message.source(), message.receivedCount()));
    }

    public static Received sendrecv(Communicator group, CommBuffer send, int to, CommBuffer recv, int from, long tag) {
        Members members = group.members();
        Buffer source = Checks.readable("send", send);
        Buffer target = Checks.writable("receive", recv);
        Checks.rank("destination", to, members);
        Checks.rank("source", from, members);
        Checks.apart(source, target);
        // The receive must not be refused once the message has gone, as one on a device or another thread's may be.
        if (!target.memory().isDevice() && target.isAccessible() && group.sendAtOnce(source, to, tag, true)) {
            return recvNow(group, target, from, tag);
        }
        Message incoming = Message.receive(members, target, Checks.ranks(List.of(from), members), tag);
        group.exchange(Message.send(members, Verb.SEND, source, to, tag), incoming);
        return new Received(from, incoming.receivedCount());
    }

    public static Received probe(Communicator group, int peer, long tag) {
        Message probe = Message.probe(group.members(), Checks.ranks(List.of(peer), group.members()), tag);
        group.run(probe);
        return new Received(peer, probe.receivedCount());
    }

    public static Task<byte[]> recvValue(Communicator group, int peer, long tag) {
        Message message = Message.receiveValue(group.members(), Checks.ranks(List.of(peer), group.members()), tag);
        return new Task<>(group, message, message::receivedValue);
    }

    public static List<Integer> everyone(Communicator group) {
        return IntStream.range(0, group.members().size()).boxed().toList();
    }

    public static Task<List<byte[]>> fence(Communicator group, byte[] blob, Collection<Integer> ranks) {
        BitSet subset = Checks.ranks(ranks, group.members());
        if (!subset.get(group.members().rank())) {
            throw new IllegalArgumentException(
                    "rank " + group.members().rank() + " is not among the fence's ranks " + subset);
        }
        // A blob that is refused must not count as this set's next fence.
        var _ = Blobs.wrap(blob);
        return Unsized.blobs(group.subset(subset), Verb.FENCE, Operation.FENCE, blob, Shape.NO_ROOT);
    }

    public static Task<Communicator> split(Communicator group, int color, int key) {
        int[] wishes = new int[WISH_INTS * group.members().size()];
        Buffer mine = (Buffer) CommBuffer.of(new int[] {color, key, group.isAtGroupLimit() ? 1 : 0});
        Collective call = new Collective()
                .sign(Verb.SPLIT, Operation.ALLGATHER, DataType.INT32, 0, Shape.NO_ROOT)
                .phase(Operation.ALLGATHER, DataType.INT32, WISH_INTS, Shape.NO_ROOT, mine, (Buffer)
                        CommBuffer.of(wishes));
        return new Task<>(group, call, () -> group.split(call, color, ranksWithColor(wishes, color)));
    }

    /** Returns the ranks of one color in the order of their keys. If any rank is at its limit, all ranks throw. */
    private static int[] ranksWithColor(int[] wishes, int color) {
        int size = wishes.length / WISH_INTS;
        for (int rank = 0; rank < size; rank++) {
            if (wishes[WISH_INTS * rank + 2] != 0) {
                throw Communicator.splitRefusedBy(rank);
            }
        }
        return IntStream.range(0, size)
                .filter(rank -> wishes[WISH_INTS * rank] == color)
                .boxed()
                .sorted(Comparator.comparingInt(rank -> wishes[WISH_INTS * rank + 1]))
                .mapToInt(Integer::intValue)
                .toArray();
    }
}
