package io.p2pcomm.internal.cli.bench;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongToDoubleFunction;

/** One operation at one size on one rank: its buffers, the call, and the right result. */
public final class Trial implements AutoCloseable {
    /** No input and no result has this value. */
    private static final double UNTOUCHED = 127;

    private final P2PComm comm;
    private final Setup setup;
    private final Workload workload;
    private final int rank;
    private final int ranks;
    private final long count;
    private final long[] counts;
    private final Arena arena = Arena.ofShared();
    private final CommBuffer send;
    private final CommBuffer recv;
    private final CommBuffer initial;
    private byte[] blob = {};
    private List<byte[]> blobs = List.of();
    private int round;

    public Trial(P2PComm comm, Setup setup, long count) {
        this.comm = comm;
        this.setup = setup;
        this.workload = setup.workload();
        this.rank = comm.rank();
        this.ranks = comm.worldSize();
        this.count = count;
        this.counts = new long[ranks];
        Arrays.fill(counts, count);
        send = allocate(workload.sendsToEach() ? count * ranks : count);
        recv = allocate(workload.receivesFromEach() ? count * ranks : count);
        initial = allocate(workload == Workload.EXCLUSIVE_PREFIX_SUM ? count : 0);
        Elements.fill(initial, _ -> setup.reduction().neutral());
        load();
    }

    private CommBuffer allocate(long elements) {
        return setup.memory().allocate(comm, setup.type(), elements, setup.device(), arena);
    }

    /** A collective. */
    public void call() {
        ReduceOp op = setup.reduction().op();
        int root = setup.root();
        switch (workload) {
            case ALLGATHER -> comm.allgather(send, recv);
            case ALLGATHERV -> comm.allgatherv(send, recv, counts);
            case ALLREDUCE -> comm.allreduce(send, recv, op);
            case ALLTOALL -> comm.alltoall(send, recv);
            case ALLTOALLV -> comm.alltoallv(send, counts, recv, counts);
            case BARRIER -> comm.barrier();
            case BROADCAST -> comm.broadcast(rank == root ? send : recv, root);
            case EXCLUSIVE_PREFIX_SUM -> comm.exclusivePrefixSum(send, recv, op, initial);
            case FENCE -> blobs = comm.fence(blob);
            case GATHER -> comm.gather(send, rank == root ? recv : null, root);
            case PREFIX_SUM -> comm.prefixSum(send, recv, op);
            case REDUCE -> comm.reduce(send, rank == root ? recv : null, op, root);
            case REDUCE_SCATTER -> comm.reduceScatter(send, recv, op);
            case SCATTER -> comm.scatter(rank == root ? send : null, recv, root);
            case GATHERV -> comm.gatherv(send, rank == root ? recv : null, counts, root);
            case REDUCE_SCATTERV -> comm.reduceScatterv(send, recv, counts, op);
            case SCATTERV -> comm.scatterv(rank == root ? send : null, counts, recv, root);
            case SENDRECV -> comm.sendrecv(send, (rank + 1) % ranks, recv, previous(), 0);
        }
    }

    /** The buffers are for making the same call in another way, such as on a stream. */
    public CommBuffer send() {
        return send;
    }

    public CommBuffer recv() {
        return recv;
    }

    /** A collective. As {@link #countWrong}, but it throws on every rank if any element is. */
    public void check(Runnable call) {
        long wrong = countWrong(call);
        if (wrong > 0) {
            throw new CommException(workload + " of " + count + " " + setup.type() + " in " + setup.memory()
                    + " memory got " + wrong + " wrong");
        }
    }

    /** A collective. Makes the call once more with new data, and returns how many elements are wrong on all ranks. */
    long countWrong(Runnable call) {
        round++;
        load();
        call.run();
        for (int owner = 0; owner < blobs.size(); owner++) {
            CommBuffer.of(MemorySegment.ofArray(blobs.get(owner)), setup.type()).copyTo(block(owner));
        }
        long wrong = Elements.countWrong(send, i -> input(rank, i));
        for (int block = 0; block < (workload.receivesFromEach() ? ranks : 1); block++) {
            wrong += Elements.countWrong(block(block), expected(block));
        }
        return comm.allreduce(wrong, ReduceOp.SUM);
    }

    private void load() {
        Elements.fill(send, i -> input(rank, i));
        Elements.fill(recv, _ -> UNTOUCHED);
        if (workload == Workload.FENCE) {
            blob = send.segment().toArray(JAVA_BYTE);
        }
    }

    private LongToDoubleFunction expected(int block) {
        int root = setup.root();
        long mine = rank * count;
        return switch (workload) {
            case ALLGATHER, ALLGATHERV, FENCE -> i -> input(block, i);
            case ALLREDUCE -> i -> reduced(ranks, i);
            case ALLTOALL, ALLTOALLV -> i -> input(block, mine + i);
            case BARRIER -> _ -> UNTOUCHED;
            case BROADCAST -> i -> rank == root ? UNTOUCHED : input(root, i);
            case EXCLUSIVE_PREFIX_SUM -> i -> reduced(rank, i);
            case GATHER, GATHERV -> i -> rank == root ? input(block, i) : UNTOUCHED;
            case PREFIX_SUM -> i -> reduced(rank + 1, i);
            case REDUCE -> i -> rank == root ? reduced(ranks, i) : UNTOUCHED;
            case REDUCE_SCATTER, REDUCE_SCATTERV -> i -> reduced(ranks, mine + i);
            case SCATTER, SCATTERV -> i -> input(root, mine + i);
            case SENDRECV -> i -> input(previous(), i);
        };
    }

    private double reduced(int firstRanks, long index) {
        Reduction reduction = setup.reduction();
        double result = reduction.neutral();
        for (int owner = 0; owner < firstRanks; owner++) {
            result = reduction.combine(result, input(owner, index));
        }
        return reduction == Reduction.AVG ? result / ranks : result;
    }

    private double input(int owner, long index) {
        long mixed =
                ((owner + 1L) * Elements.PERIOD + index % Elements.PERIOD + ((long) round << 32)) * 0x9E3779B97F4A7C15L;
        mixed = (mixed ^ (mixed >>> 29)) * 0xBF58476D1CE4E5B9L;
        int noise = 1 + (int) ((mixed >>> 40) % 100);
        return workload.reduces() ? setup.reduction().input(noise, owner, ranks, index) : noise;
    }

    private CommBuffer block(int index) {
        return recv.slice(index * count, count);
    }

    private int previous() {
        return (rank + ranks - 1) % ranks;
    }

    @Override
    public void close() {
        try (arena;
                initial;
                send) {
            recv.close();
        }
    }
}
