package io.p2pcomm.failure;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.function.IntToLongFunction;

/** Operations whose every received element is checked, and whose send buffers are overwritten however they end. */
final class Traffic {
    /** For each way that a message can go: in a cell, in a slot, lent or eager, and streamed. */
    private static final int[] COUNTS = {0, 1, 1, 100, 100, 1000, 1000, 4000, 4000, 20_000, 20_000, 150_000};

    static final class WrongData extends AssertionError {
        private static final long serialVersionUID = 1;

        WrongData(String message) {
            super(message);
        }
    }

    private final P2PComm comm;
    private final long salt;
    private final boolean allocated;
    private final int rank;
    private final int size;

    /** All ranks give the same salt. */
    Traffic(P2PComm comm, long salt, boolean allocated) {
        this.comm = comm;
        this.salt = salt;
        this.allocated = allocated;
        this.rank = comm.rank();
        this.size = comm.worldSize();
    }

    /** Shows that a communicator works, for small and large messages from both kinds of memory. */
    static void check(Seat seat) {
        for (int count : new int[] {1, 40_000}) {
            new Traffic(seat.comm(), count, false).allgather(count);
            new Traffic(seat.comm(), count + 1, true).allreduce(count);
        }
    }

    /** Does one operation, the same on all ranks that give the same seed. */
    static void random(P2PComm comm, long seed) {
        SplittableRandom random = new SplittableRandom(seed);
        int ranksWithArrays = random.nextBoolean() ? 0 : random.nextInt();
        Traffic traffic = new Traffic(comm, random.nextLong(), (ranksWithArrays >> comm.rank() & 1) == 0);
        int count = COUNTS[random.nextInt(COUNTS.length)];
        switch (random.nextInt(12)) {
            case 0 -> traffic.allgather(count);
            case 1 -> traffic.allreduce(count);
            case 2 -> traffic.broadcast(count, random.nextInt(comm.worldSize()));
            case 3 -> traffic.alltoall(count / comm.worldSize());
            case 4 -> traffic.reduceScatter(count / comm.worldSize());
            case 5 -> traffic.prefixSum(count);
            case 6 -> traffic.passOn(count);
            case 7 -> traffic.allreduceOnStream(count);
            case 8 -> traffic.scatterAndGatherOnStream(count / comm.worldSize());
            case 9 -> traffic.alltoallOnStream(count / comm.worldSize());
            case 10 -> traffic.broadcastOnStream(count, random.nextInt(comm.worldSize()));
            default -> comm.barrier();
        }
    }

    private void allreduceOnStream(int count) {
        exchange(
                count,
                count,
                (in, out) -> comm.onStream(0).allreduce(in, out, ReduceOp.SUM).await(),
                i -> sum(size, i));
    }

    /** The second call takes the first's result with no wait in between. */
    private void scatterAndGatherOnStream(int count) {
        BiConsumer<CommBuffer, CommBuffer> both = (in, out) -> {
            CommBuffer share = out.slice((long) rank * count, count);
            Request<?> scattered = comm.onStream(0).reduceScatter(in, share, ReduceOp.SUM);
            try {
                comm.onStream(0).allgather(share, out).await();
            } finally {
                scattered.await();
            }
        };
        exchange(count * size, count * size, both, i -> sum(size, i));
    }

    private void alltoallOnStream(int count) {
        exchange(
                count * size,
                count * size,
                (in, out) -> comm.onStream(0).alltoall(in, out).await(),
                i -> element(i / count, rank * count + i % count));
    }

    private void broadcastOnStream(int count, int root) {
        exchange(
                count,
                rank == root ? 0 : count,
                (in, out) -> comm.onStream(0)
                        .broadcast(rank == root ? in : out, root)
                        .await(),
                i -> element(root, i));
    }

    void allgather(int count) {
        exchange(count, count * size, comm::allgather, i -> element(i / count, i % count));
    }

    void allreduce(int count) {
        exchange(
                count,
                count,
                (in, out) -> comm.allreduceAsync(in, out, ReduceOp.SUM).await(),
                i -> sum(size, i));
    }

    void reduce(int count, ReduceOp sum, int root) {
        exchange(
                count,
                rank == root ? count : 0,
                (in, out) -> comm.reduce(in, rank == root ? out : null, sum, root),
                i -> sum(size, i));
    }

    void broadcast(int count, int root) {
        exchange(
                count,
                rank == root ? 0 : count,
                (in, out) -> comm.broadcast(rank == root ? in : out, root),
                i -> element(root, i));
    }

    void send(int count, int peer) {
        exchange(count, 0, (in, _) -> comm.send(in, peer, salt), i -> 0);
    }

    void recv(int count, int peer) {
        exchange(0, count, (_, out) -> comm.recv(out, peer, salt), i -> element(peer, i));
    }

    private void alltoall(int count) {
        exchange(count * size, count * size, comm::alltoall, i -> element(i / count, rank * count + i % count));
    }

    private void reduceScatter(int count) {
        exchange(
                count * size,
                count,
                (in, out) -> comm.reduceScatter(in, out, ReduceOp.SUM),
                i -> sum(size, rank * count + i));
    }

    private void prefixSum(int count) {
        exchange(count, count, (in, out) -> comm.prefixSum(in, out, ReduceOp.SUM), i -> sum(rank + 1, i));
    }

    private void passOn(int count) {
        int previous = (rank + size - 1) % size;
        exchange(
                count,
                count,
                (in, out) -> {
                    Request<?> sent = comm.sendAsync(in, (rank + 1) % size, salt);
                    comm.recv(out, previous, salt);
                    sent.await();
                },
                i -> element(previous, i));
    }

    void exchange(int sendCount, int recvCount, BiConsumer<CommBuffer, CommBuffer> call, IntToLongFunction expected) {
        long[] mine = new long[sendCount];
        long[] received = new long[recvCount];
        Arrays.setAll(mine, i -> element(rank, i));
        try (CommBuffer in = allocated ? comm.allocate(DataType.INT64, sendCount, comm.device()) : CommBuffer.of(mine);
                CommBuffer out =
                        allocated ? comm.allocate(DataType.INT64, recvCount, comm.device()) : CommBuffer.of(received)) {
            if (allocated) {
                CommBuffer.of(mine).copyTo(in);
            }
            try {
                call.accept(in, out);
            } finally {
                Arrays.fill(mine, 0x5a5a5a5a5a5a5a5aL);
                if (allocated) {
                    CommBuffer.of(mine).copyTo(in);
                }
            }
            if (allocated) {
                out.copyTo(CommBuffer.of(received));
            }
        }
        for (int i = 0; i < recvCount; i++) {
            if (received[i] != expected.applyAsLong(i)) {
                throw new WrongData("rank " + rank + " has " + Long.toHexString(received[i]) + " at " + i + " of "
                        + recvCount + ", not " + Long.toHexString(expected.applyAsLong(i)));
            }
        }
    }

    long element(int owner, int index) {
        return (salt + index + 1) * 0x9E3779B97F4A7C15L * (2L * owner + 1);
    }

    /** The sum of the first ranks' elements, since the first n odd numbers add up to n². */
    long sum(int ranks, int index) {
        return element(0, index) * ranks * ranks;
    }
}
