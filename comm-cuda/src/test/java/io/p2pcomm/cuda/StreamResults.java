package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.BFLOAT16;
import static io.p2pcomm.DataType.FLOAT32;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/** Calls on a stream give the bits of the same calls on host arrays. Each method is run by all ranks. */
final class StreamResults {
    private enum Op {
        ALLGATHER,
        ALLREDUCE,
        REDUCE_SCATTER,
        BROADCAST,
        ALLTOALL
    }

    private enum Kind {
        ALLOCATED,
        WRAPPED,
        REGISTERED,
        ARRAY
    }

    /** In elements of a share: none, a few, and enough for a reduction to go by IPC. */
    private static final int[] COUNTS = {0, 7, 33_003};

    /** More than a pinned slot holds. */
    private static final int BEYOND_STAGING_BYTES = 9 << 20;

    /** More than the slots of the sixth communicator hold. */
    private static final int BEYOND_SMALL_SLOTS_BYTES = 2_200_000;

    private final P2PComm comm;
    private final Application app;
    private final List<Runnable> checks = new ArrayList<>();
    private final List<CommBuffer> buffers = new ArrayList<>();
    private int turn;

    private StreamResults(P2PComm comm, Application app) {
        this.comm = comm;
        this.app = app;
    }

    static void all(P2PComm comm) {
        with(comm, results -> {
            for (Op op : Op.values()) {
                for (int count : COUNTS) {
                    results.queue(op, FLOAT32, count, false, false);
                    results.queue(op, BFLOAT16, count, true, false);
                    results.queue(op, FLOAT32, count, count == 7, true);
                }
            }
        });
        inPieces(comm);
    }

    /** Long enough for pieces, whose order of reduction must be that of the whole. */
    static void reductions(P2PComm comm) {
        with(comm, results -> {
            for (int count : new int[] {7, 5003, BEYOND_STAGING_BYTES / Float.BYTES + 5}) {
                results.queue(Op.ALLREDUCE, FLOAT32, count, true, false);
                results.queue(Op.REDUCE_SCATTER, FLOAT32, count / comm.worldSize(), false, false);
            }
        });
    }

    /** Each communicator gets half the device memory of the one before, and the seventh none. */
    private static void inPieces(P2PComm world) {
        List<P2PComm> groups = new ArrayList<>();
        for (int made = 2; made <= 7; made++) {
            P2PComm group = world.split(0, 0);
            groups.add(group);
            int bytes = made == 7 ? BEYOND_STAGING_BYTES : made == 6 ? BEYOND_SMALL_SLOTS_BYTES : 100;
            with(group, results -> {
                for (Op op : bytes == 100 ? new Op[] {Op.BROADCAST} : Op.values()) {
                    boolean whole = op == Op.ALLREDUCE || op == Op.BROADCAST || (op == Op.ALLGATHER && bytes < 4 << 20);
                    int count = bytes / Float.BYTES / (whole ? 1 : world.worldSize()) + 1;
                    results.queue(op, FLOAT32, count, op == Op.REDUCE_SCATTER, op == Op.ALLTOALL);
                }
            });
        }
        groups.forEach(P2PComm::close);
        assertTrue(TestDriver.REAL || !world.device().isCuda() || TestDriver.count("peakKiB") < 256 << 10);
    }

    private static void with(P2PComm comm, Consumer<StreamResults> calls) {
        try (Application app = comm.device().isCuda() ? new Application(comm.device()) : null) {
            StreamResults results = new StreamResults(comm, app);
            calls.accept(results);
            results.checks.forEach(Runnable::run);
            results.buffers.forEach(CommBuffer::close);
        }
    }

    /** @param mixed gives one rank host buffers, so that it does by hand what the others have queued */
    private void queue(Op op, DataType type, int count, boolean inPlace, boolean mixed) {
        int size = comm.worldSize();
        int root = ++turn % size;
        Kind kind = app == null || (mixed && comm.rank() == root)
                ? Kind.ARRAY
                : Kind.values()[(turn / 3 + comm.rank()) % 3];
        int sendCount = op == Op.REDUCE_SCATTER || op == Op.ALLTOALL ? count * size : count;
        int recvCount = op == Op.ALLGATHER || op == Op.ALLTOALL ? count * size : count;
        ReduceOp operator = turn % 2 == 0 ? ReduceOp.SUM : ReduceOp.AVG;

        CommBuffer input = noise(type, sendCount);
        CommBuffer expected = op == Op.BROADCAST ? noise(type, count) : array(type, recvCount);
        switch (op) {
            case ALLGATHER -> comm.allgather(input, expected);
            case ALLREDUCE -> comm.allreduce(input, expected, operator);
            case REDUCE_SCATTER -> comm.reduceScatter(input, expected, operator);
            case BROADCAST -> comm.broadcast(expected, root);
            case ALLTOALL -> comm.alltoall(input, expected);
        }

        boolean shared = op == Op.BROADCAST || (inPlace && op != Op.ALLTOALL);
        CommBuffer whole = buffer(kind, type, Math.max(sendCount, recvCount));
        CommBuffer send = ownPart(whole, sendCount);
        CommBuffer recv = shared ? ownPart(whole, recvCount) : buffer(kind, type, recvCount);
        input.copyTo(send);
        StreamOrdered ordered = app == null ? comm.onStream(0) : CudaBuffers.onStream(comm, app.stream);
        Request<Void> request = switch (op) {
            case ALLGATHER -> ordered.allgather(send, recv);
            case ALLREDUCE -> ordered.allreduce(send, recv, operator);
            case REDUCE_SCATTER -> ordered.reduceScatter(send, recv, operator);
            case BROADCAST -> ordered.broadcast(recv, root);
            case ALLTOALL -> ordered.alltoall(send, recv);
        };
        assertTrue(kind != Kind.ARRAY || request.isDone(), "a call on host buffers has finished when it returns");
        checks.add(() -> {
            request.await();
            CommBuffer actual = array(type, recvCount);
            recv.copyTo(actual);
            assertEquals(
                    -1,
                    expected.segment().mismatch(actual.segment()),
                    op + " of " + count + " " + type + " in " + kind);
        });
    }

    private CommBuffer ownPart(CommBuffer whole, int count) {
        return whole.slice(count == whole.count() ? 0 : (long) comm.rank() * count, count);
    }

    private CommBuffer buffer(Kind kind, DataType type, int count) {
        long bytes = (long) (count + 1) * type.byteSize();
        buffers.add(
                switch (kind) {
                    case ALLOCATED -> comm.allocate(type, count, comm.device());
                    case WRAPPED ->
                        CudaBuffers.wrap(app.allocate(bytes).withByteOffset(type.byteSize()), type, count, app.stream);
                    case REGISTERED -> CudaBuffers.register(comm, app.allocate(bytes), type, count, app.stream);
                    case ARRAY -> array(type, count);
                });
        return buffers.getLast();
    }

    private static CommBuffer array(DataType type, int count) {
        return CommBuffer.of(MemorySegment.ofArray(new byte[count * type.byteSize()]), type);
    }

    /** Finite floats whose sum depends on its order. */
    private CommBuffer noise(DataType type, int count) {
        SplittableRandom random = new SplittableRandom(1000L * turn + comm.rank());
        CommBuffer buffer = array(type, count);
        MemorySegment bytes = buffer.segment();
        for (int i = 0; i < count; i++) {
            int bits = Float.floatToRawIntBits(random.nextFloat(-100, 100));
            if (type == FLOAT32) {
                bytes.setAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i, bits);
            } else {
                bytes.setAtIndex(ValueLayout.JAVA_SHORT_UNALIGNED, i, (short) (bits >> 16));
            }
        }
        return buffer;
    }
}
