package io.p2pcomm.testing;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.Algorithm;
import io.p2pcomm.Codec;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.Gathered;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Received;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.Values;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.schedule.Operation;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntBinaryOperator;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * One rank's part in checking collectives against a plain sequential reference. All ranks make the same calls on their
 * contracts. The root, the kinds of memory whether a buffer is a concatenation and whether a rank works in place change from call to call.
 * Gather, scatter and reduceScatter are each followed by their uneven form.
 */
public final class Contract {
    /** Composes maps {@code x -> a x + b} of 16 bits: associative, and far from commutative. */
    public static final IntBinaryOperator COMPOSE = (first, then) -> {
        int scale = (first >>> 16) | 1;
        int thenScale = (then >>> 16) | 1;
        return (scale * thenScale) << 16 | ((first * thenScale + then) & 0xffff);
    };

    public static final ReduceOp COMPOSING = ReduceOp.of("compose", (type, left, right, result) -> {
        ValueLayout.OfInt layout = ValueLayout.JAVA_INT_UNALIGNED;
        for (long at = 0; at < result.byteSize(); at += 4) {
            result.set(layout, at, COMPOSE.applyAsInt(left.get(layout, at), right.get(layout, at)));
        }
    });

    private static final Codec<int[]> INTS = Codec.of(
            ints -> MemorySegment.ofArray(ints).toArray(ValueLayout.JAVA_BYTE),
            bytes -> MemorySegment.ofArray(bytes).toArray(ValueLayout.JAVA_INT_UNALIGNED));

    private final P2PComm comm;
    private final Buffers buffers;
    private final int rank;
    private final int size;
    private int calls;

    public Contract(P2PComm comm, Buffers buffers) {
        this.comm = comm;
        this.buffers = buffers;
        this.rank = comm.rank();
        this.size = comm.worldSize();
    }

    /** Sets of algorithms that can be forced together, and that have every algorithm between them. */
    public static List<List<Algorithm>> algorithmSets() {
        List<List<Algorithm>> sets = new ArrayList<>();
        int[] taken = new int[Operation.values().length];
        for (Algorithm algorithm : Algorithm.values()) {
            int index = taken[Arrays.asList(Operation.values()).indexOf(Planner.operation(algorithm))]++;
            if (index == sets.size()) {
                sets.add(new ArrayList<>());
            }
            sets.get(index).add(algorithm);
        }
        return sets;
    }

    /** The operations that these algorithms are for; all, if there are none. */
    public static List<Operation> operationsOf(List<Algorithm> forced) {
        return Arrays.stream(Operation.values())
                .filter(operation -> forced.isEmpty()
                        || forced.stream().anyMatch(each -> Planner.operation(each) == Planner.family(operation)))
                .toList();
    }

    /** Checks one call with {@code count} elements for each rank; {@code ordered} picks the non-commutative operator. */
    public void check(Operation operation, int count, boolean async, boolean ordered) {
        start(operation, count, async, ordered).run();
    }

    /** Makes the call, and returns what waits for it if it is async, checks it, and frees its buffers. */
    public Runnable start(Operation operation, int count, boolean async, boolean ordered) {
        Case current = new Case(operation + " of " + count + " in call " + calls, calls++, count, async, ordered);
        switch (operation) {
            case BARRIER -> current.barrier();
            case BROADCAST -> current.broadcast();
            case ALLGATHER -> current.allgather();
            case ALLGATHERV -> current.allgatherv();
            case REDUCE -> current.reduce();
            case ALLREDUCE -> current.allreduce();
            case REDUCE_SCATTER -> current.reduceScatter();
            case GATHER -> current.gather();
            case SCATTER -> current.scatter();
            case ALLTOALL -> current.alltoall();
            case ALLTOALLV -> current.alltoallv();
            case PREFIX_SUM -> current.prefixSum();
            case EXCLUSIVE_PREFIX_SUM -> current.exclusivePrefixSum();
            case FENCE -> current.fence();
        }
        if (!List.of(Operation.REDUCE_SCATTER, Operation.GATHER, Operation.SCATTER)
                .contains(operation)) {
            return current::finish;
        }
        Case uneven = new Case("uneven " + current.title, current.salt, count, async, ordered);
        switch (operation) {
            case REDUCE_SCATTER -> uneven.reduceScatterv();
            case GATHER -> uneven.gatherv();
            default -> uneven.scatterv();
        }
        return () -> {
            try {
                current.finish();
            } finally {
                uneven.finish();
            }
        };
    }

    private final class Case {
        private final String title;
        private final int salt;
        private final int count;
        private final boolean async;
        private final ReduceOp op;
        private final IntBinaryOperator reference;
        private final int root;
        private final boolean inPlace;
        private final Arena arena;
        private final List<CommBuffer> made = new ArrayList<>();
        private final List<Runnable> afterwards = new ArrayList<>();

        @SuppressWarnings("MustBeClosedChecker") // Closed by finish.
        Case(String title, int salt, int count, boolean async, boolean ordered) {
            this.title = title + " on rank " + rank;
            this.salt = salt;
            this.count = count;
            this.async = async;
            this.arena = async ? Arena.ofShared() : Arena.ofConfined();
            this.op = ordered ? COMPOSING : ReduceOp.SUM;
            this.reference = ordered ? COMPOSE : Integer::sum;
            this.root = salt / 3 % size;
            this.inPlace = (salt + rank) % 3 == 0;
        }

        void barrier() {
            if (salt % 3 == 0) {
                call(() -> comm.barrier(root), () -> comm.barrierAsync(root));
            } else {
                call(comm::barrier, comm::barrierAsync);
            }
        }

        void broadcast() {
            CommBuffer buffer = filled(values(rank, 0, count));
            call(() -> comm.broadcast(buffer, root), () -> comm.broadcastAsync(buffer, root));
            expect(buffer, values(root, 0, count));
        }

        void allgather() {
            CommBuffer recv = output(count * size);
            CommBuffer send = shareOf(recv, (long) rank * count, count);
            call(() -> comm.allgather(send, recv), () -> comm.allgatherAsync(send, recv));
            expect(recv, joined(owner -> values(owner, 0, count)));
        }

        void allgatherv() {
            long[] counts = counts(owner -> uneven(owner, 0));
            int[] all = joined(owner -> values(owner, 0, uneven(owner, 0)));
            if (salt % 3 == 1) {
                CommBuffer send = input(values(rank, 0, uneven(rank, 0)));
                expect(result(() -> comm.allgatherv(send), () -> comm.allgathervAsync(send)), send, counts, all);
                return;
            }
            CommBuffer recv = output(all.length);
            CommBuffer send = shareOf(recv, Arrays.stream(counts, 0, rank).sum(), uneven(rank, 0));
            call(() -> comm.allgatherv(send, recv, counts), () -> comm.allgathervAsync(send, recv, counts));
            expect(recv, all);
        }

        void reduce() {
            CommBuffer recv = rank == root ? output(count) : null;
            CommBuffer send = shareOf(recv, 0, count);
            call(() -> comm.reduce(send, recv, op, root), () -> comm.reduceAsync(send, recv, op, root));
            if (recv != null) {
                expect(recv, combined(null, size, 0));
            }
        }

        void allreduce() {
            CommBuffer recv = output(count);
            CommBuffer send = shareOf(recv, 0, count);
            call(() -> comm.allreduce(send, recv, op), () -> comm.allreduceAsync(send, recv, op));
            expect(recv, combined(null, size, 0));
        }

        void reduceScatter() {
            int[] mine = values(rank, 0, count * size);
            CommBuffer send = inPlace ? filled(mine) : input(mine);
            CommBuffer recv = inPlace ? send.slice((long) rank * count, count) : output(count);
            call(() -> comm.reduceScatter(send, recv, op), () -> comm.reduceScatterAsync(send, recv, op));
            int[] share = combined(null, size, rank * count);
            expect(recv, share);
            if (inPlace) {
                System.arraycopy(share, 0, mine, rank * count, count);
                expect(send, mine);
            }
        }

        void gather() {
            CommBuffer recv = rank == root ? output(count * size) : null;
            CommBuffer send = shareOf(recv, (long) rank * count, count);
            call(() -> comm.gather(send, recv, root), () -> comm.gatherAsync(send, recv, root));
            if (recv != null) {
                expect(recv, joined(owner -> values(owner, 0, count)));
            }
        }

        void scatter() {
            CommBuffer send = rank == root ? input(values(root, 0, count * size)) : null;
            CommBuffer recv = send != null && inPlace ? send.slice((long) rank * count, count) : output(count);
            call(() -> comm.scatter(send, recv, root), () -> comm.scatterAsync(send, recv, root));
            expect(recv, values(root, rank * count, count));
        }

        void reduceScatterv() {
            long[] counts = counts(owner -> uneven(owner, 0));
            int before = (int) Arrays.stream(counts, 0, rank).sum();
            int[] mine = values(rank, 0, (int) Arrays.stream(counts).sum());
            CommBuffer send = inPlace ? filled(mine) : input(mine);
            CommBuffer recv = inPlace ? send.slice(before, counts[rank]) : output(uneven(rank, 0));
            call(
                    () -> comm.reduceScatterv(send, recv, counts, op),
                    () -> comm.reduceScattervAsync(send, recv, counts, op));
            expect(recv, Arrays.copyOf(combined(null, size, before), uneven(rank, 0)));
        }

        void gatherv() {
            long[] counts = counts(owner -> uneven(owner, 0));
            int[] all = joined(owner -> values(owner, 0, uneven(owner, 0)));
            CommBuffer recv = rank == root ? output(all.length) : null;
            CommBuffer send = shareOf(recv, Arrays.stream(counts, 0, rank).sum(), uneven(rank, 0));
            call(() -> comm.gatherv(send, recv, counts, root), () -> comm.gathervAsync(send, recv, counts, root));
            if (recv != null) {
                expect(recv, all);
            }
        }

        void scatterv() {
            long[] counts = counts(owner -> uneven(owner, 0));
            int before = (int) Arrays.stream(counts, 0, rank).sum();
            CommBuffer send = rank == root
                    ? input(values(root, 0, (int) Arrays.stream(counts).sum()))
                    : null;
            CommBuffer recv = send != null && inPlace ? send.slice(before, counts[rank]) : output(uneven(rank, 0));
            call(() -> comm.scatterv(send, counts, recv, root), () -> comm.scattervAsync(send, counts, recv, root));
            expect(recv, values(root, before, uneven(rank, 0)));
        }

        void alltoall() {
            CommBuffer send = input(values(rank, 0, count * size));
            CommBuffer recv = output(count * size);
            call(() -> comm.alltoall(send, recv), () -> comm.alltoallAsync(send, recv));
            expect(recv, joined(owner -> values(owner, rank * count, count)));
        }

        void alltoallv() {
            long[] out = counts(to -> uneven(rank, to));
            long[] in = counts(from -> uneven(from, rank));
            CommBuffer send = input(joined(to -> values(rank, to * count, uneven(rank, to))));
            int[] expected = joined(from -> values(from, rank * count, uneven(from, rank)));
            // Not by threes, or it would meet only one of a device's kinds of memory and one pattern of lengths.
            if (salt % 4 == 1 || salt % 7 == 0) {
                expect(
                        result(() -> comm.alltoallv(send, out), () -> comm.alltoallvAsync(send, out)),
                        send,
                        in,
                        expected);
                return;
            }
            CommBuffer recv = output(expected.length);
            call(() -> comm.alltoallv(send, out, recv, in), () -> comm.alltoallvAsync(send, out, recv, in));
            expect(recv, expected);
        }

        void prefixSum() {
            CommBuffer recv = output(count);
            CommBuffer send = shareOf(recv, 0, count);
            if (salt % 3 == 1) {
                call(() -> comm.prefixSum(send, recv, op), () -> comm.prefixSumAsync(send, recv, op));
                expect(recv, combined(null, rank + 1, 0));
            } else {
                CommBuffer initial = input(values(size + rank, 0, count));
                call(() -> comm.prefixSum(send, recv, op, initial), () -> comm.prefixSumAsync(send, recv, op, initial));
                expect(recv, combined(values(size, 0, count), rank + 1, 0));
            }
        }

        void exclusivePrefixSum() {
            CommBuffer recv = output(count);
            CommBuffer send = shareOf(recv, 0, count);
            CommBuffer initial = input(values(size + rank, 0, count));
            call(
                    () -> comm.exclusivePrefixSum(send, recv, op, initial),
                    () -> comm.exclusivePrefixSumAsync(send, recv, op, initial));
            expect(recv, combined(values(size, 0, count), rank, 0));
        }

        void fence() {
            Supplier<List<byte[]>> blobs = result(() -> comm.fence(blob(rank)), () -> comm.fenceAsync(blob(rank)));
            afterwards.add(() -> {
                assertEquals(size, blobs.get().size(), title);
                for (int owner = 0; owner < size; owner++) {
                    assertArrayEquals(blob(owner), blobs.get().get(owner), title);
                }
            });
        }

        /** The operations on objects that move each value to one rank. */
        void values() {
            Values<int[]> arrays = comm.values(INTS);
            List<int[]> out = eachRank(to -> values(rank, to, uneven(rank, to)));
            int[] own = out.getFirst();
            List<int[]> dealt = rank == root ? out : null;
            Supplier<List<int[]>> shuffled = result(() -> arrays.alltoall(out), () -> arrays.alltoallAsync(out));
            Supplier<List<int[]>> gathered =
                    result(() -> arrays.gather(own, root), () -> arrays.gatherAsync(own, root));
            Supplier<int[]> share = result(() -> arrays.scatter(dealt, root), () -> arrays.scatterAsync(dealt, root));
            List<int[]> atRoot = rank == root ? eachRank(from -> values(from, 0, uneven(from, 0))) : List.of();
            afterwards.add(() -> {
                List<int[]> in = eachRank(from -> values(from, rank, uneven(from, rank)));
                assertArrayEquals(in.toArray(), shuffled.get().toArray(), title);
                assertArrayEquals(atRoot.toArray(), gathered.get().toArray(), title);
                assertArrayEquals(in.get(root), share.get(), title);
            });
        }

        void finish() {
            try (arena) {
                afterwards.forEach(Runnable::run);
            } finally {
                made.forEach(CommBuffer::close);
            }
        }

        private void call(Runnable blocking, Supplier<Request<Void>> starting) {
            if (async) {
                afterwards.addFirst(starting.get()::await);
            } else {
                blocking.run();
            }
        }

        private <T> Supplier<T> result(Supplier<T> blocking, Supplier<Request<T>> starting) {
            if (async) {
                Request<T> request = starting.get();
                afterwards.addFirst(request::await);
                return request::await;
            }
            T value = blocking.get();
            return () -> value;
        }

        private int[] values(int owner, int from, int length) {
            int[] values = new int[length];
            int base = (owner * 1_000_003 + salt) * 0x9E3779B1;
            for (int i = 0; i < length; i++) {
                values[i] = base + (from + i) * 0x01000193;
            }
            return values;
        }

        private byte[] blob(int owner) {
            int[] values = values(owner, 0, uneven(owner, 0));
            ByteBuffer bytes = ByteBuffer.allocate(4 * values.length + Math.min(count, owner));
            bytes.asIntBuffer().put(values);
            return bytes.array();
        }

        /** The full count, half of it, or none. */
        private int uneven(int from, int to) {
            return count * ((2 + from + 2 * to + salt / 3) % 3) / 2;
        }

        private long[] counts(IntUnaryOperator ofRank) {
            return IntStream.range(0, size).map(ofRank).asLongStream().toArray();
        }

        private List<int[]> eachRank(IntFunction<int[]> ofRank) {
            return IntStream.range(0, size).mapToObj(ofRank).toList();
        }

        private int[] joined(IntFunction<int[]> ofRank) {
            List<int[]> parts = eachRank(ofRank);
            int[] all = new int[parts.stream().mapToInt(part -> part.length).sum()];
            int at = 0;
            for (int[] part : parts) {
                System.arraycopy(part, 0, all, at, part.length);
                at += part.length;
            }
            return all;
        }

        private int[] combined(int[] initial, int ranks, int from) {
            int[] result = initial != null ? initial : values(0, from, count);
            for (int owner = initial != null ? 0 : 1; owner < ranks; owner++) {
                int[] operand = values(owner, from, count);
                for (int i = 0; i < count; i++) {
                    result[i] = reference.applyAsInt(result[i], operand[i]);
                }
            }
            return result;
        }

        /** This rank's input: in place within the output, or a buffer of its own. */
        private CommBuffer shareOf(CommBuffer output, long offset, int length) {
            if (output == null || !inPlace) {
                return input(values(rank, 0, length));
            }
            CommBuffer share = output.slice(offset, length);
            CommBuffer.of(values(rank, 0, length)).copyTo(share);
            return share;
        }

        /** A buffer that the call must leave as it is. */
        private CommBuffer input(int[] values) {
            CommBuffer buffer = filled(values);
            expect(buffer, values);
            return buffer;
        }

        private CommBuffer output(int length) {
            int[] junk = new int[length];
            Arrays.fill(junk, 0x5a5a5a5a);
            return filled(junk);
        }

        private CommBuffer filled(int[] values) {
            int turn = salt + 2 * rank + made.size() * (1 + salt / 5);
            CommBuffer buffer = turn % 4 == 3 ? concatenated(values.length, turn) : made(values.length, turn);
            CommBuffer.of(values).copyTo(buffer);
            return buffer;
        }

        private CommBuffer made(int length, int turn) {
            made.add(buffers.make(comm, length, arena, turn));
            return made.getLast();
        }

        /** Parts of uneven lengths and, within one device, of different kinds; one of them empty. */
        private CommBuffer concatenated(int length, int turn) {
            int[] cuts = {0, length / 7, length / 7, Math.min(length, length / 7 + 1), length - length / 3, length};
            List<CommBuffer> parts = new ArrayList<>();
            for (int i = 1; i < cuts.length; i++) {
                parts.add(made(cuts[i] - cuts[i - 1], turn + 7 * i));
            }
            return CommBuffer.concat(parts);
        }

        private void expect(CommBuffer buffer, int[] expected) {
            afterwards.add(() -> assertContents(expected, buffer));
        }

        private void expect(Supplier<Gathered> result, CommBuffer send, long[] counts, int[] expected) {
            afterwards.add(() -> {
                try (Gathered gathered = result.get()) {
                    assertArrayEquals(counts, gathered.counts(), title);
                    assertEquals(send.device(), gathered.data().device(), title);
                    assertContents(expected, gathered.data());
                }
            });
        }

        private void assertContents(int[] expected, CommBuffer buffer) {
            int[] actual = new int[(int) buffer.count()];
            buffer.copyTo(CommBuffer.of(actual));
            assertEquals(-1, Arrays.mismatch(expected, actual), () -> "the first wrong element of " + title);
        }
    }

    /** Checks reductions by an operator on triples, whose size divides none that a link or a pass cuts at. */
    public void checkGroups(int groups) {
        ReduceOp best = ReduceOp.of("best", 3, (_, left, right, result) -> {
            assertEquals(0, result.byteSize() % 12);
            for (long at = 0; at < result.byteSize(); at += 12) {
                boolean keeps =
                        left.get(ValueLayout.JAVA_INT_UNALIGNED, at) >= right.get(ValueLayout.JAVA_INT_UNALIGNED, at);
                MemorySegment.copy(keeps ? left : right, at, result, at, 12);
            }
        });
        IntFunction<int[]> bestOfFirst = ranks -> IntStream.range(0, groups)
                .flatMap(group -> Arrays.stream(triple(
                        IntStream.range(0, ranks)
                                .reduce((a, b) -> triple(a, group)[0] >= triple(b, group)[0] ? a : b)
                                .orElseThrow(),
                        group)))
                .toArray();
        int[] own = IntStream.range(0, groups)
                .flatMap(group -> Arrays.stream(triple(rank, group)))
                .toArray();
        int[] all = bestOfFirst.apply(size);
        Case current = new Case("groups of 3 in call " + calls, calls++, own.length, false, true);
        CommBuffer inPlace = current.filled(own);
        comm.allreduce(inPlace, inPlace, best);
        current.expect(inPlace, all);
        CommBuffer prefix = current.output(own.length);
        comm.prefixSum(current.input(own), prefix, best);
        current.expect(prefix, bestOfFirst.apply(rank + 1));
        long[] counts = current.counts(owner -> 3 * (groups * (owner + 1) / size - groups * owner / size));
        CommBuffer share = current.output((int) counts[rank]);
        comm.reduceScatterv(current.input(own), share, counts, best);
        int before = 3 * (groups * rank / size);
        current.expect(share, Arrays.copyOfRange(all, before, before + (int) counts[rank]));
        current.finish();
    }

    private static int[] triple(int owner, int group) {
        return new int[] {(owner * 7 + group * (owner + 3)) % 5, owner, group};
    }

    /** Checks alltoall, gather and scatter of objects, blocking and async, with up to {@code count} numbers in each. */
    public void checkValues(int count) {
        for (boolean async : List.of(false, true)) {
            Case current = new Case("values of " + count + " in call " + calls, calls++, count, async, false);
            current.values();
            current.finish();
        }
    }

    /** Checks sendrecv round a ring, and probe. */
    public void checkExchange(int count) {
        Case current = new Case("exchange of " + count + " in call " + calls, calls++, count, true, false);
        int next = (rank + 1) % size;
        int previous = (rank + size - 1) % size;
        CommBuffer send = current.input(current.values(rank, 0, count));
        CommBuffer recv = current.output(count);
        assertEquals(new Received(previous, count), comm.sendrecv(send, next, recv, previous, 4));
        current.expect(recv, current.values(previous, 0, count));
        Request<?> sent = comm.sendAsync(send, previous, 5);
        assertEquals(new Received(next, count), comm.probe(next, 5));
        CommBuffer probed = current.output((int) comm.probe(next, 5).count());
        Request.awaitAll(List.of(sent, comm.recvAsync(probed, next, 5)));
        current.expect(probed, current.values(next, 0, count));
        current.finish();
    }
}
