package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT8;
import static io.p2pcomm.cuda.Application.ok;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import jcuda.driver.CUdeviceptr;

/** Streams drain, and requests name the rank at fault. Each method is run by all ranks. */
final class StreamFailures {
    private static final int SHARE = 100_000;

    private StreamFailures() {}

    /** The last rank's stream stands still in the second of several calls, until the test kills or stops it. */
    static void losePeer(P2PComm comm) throws InterruptedException {
        int victim = comm.worldSize() - 1;
        try (Application app = new Application(comm.device());
                Turnstile turnstile = new Turnstile()) {
            long total = (long) SHARE * comm.worldSize();
            CUdeviceptr memory = app.allocate(2 * total);
            CommBuffer all = CudaBuffers.wrap(memory, INT8, total, app.stream);
            CommBuffer more = CudaBuffers.wrap(memory.withByteOffset(total), INT8, total, app.stream);
            CommBuffer mine = all.slice((long) SHARE * comm.rank(), SHARE);
            StreamOrdered ordered = CudaBuffers.onStream(comm, app.stream);
            List<Supplier<Request<Void>>> calls = List.of(
                    () -> ordered.allreduce(all, all, ReduceOp.SUM),
                    () -> ordered.allgather(mine, all),
                    () -> ordered.reduceScatter(all, mine, ReduceOp.SUM),
                    () -> ordered.alltoall(all, more),
                    () -> ordered.broadcast(all, 0));
            calls.forEach(call -> call.get().await());
            comm.barrier();
            if (comm.rank() == victim) {
                turnstile.hold(app.stream);
                System.out.println("stuck");
                var _ = calls.getFirst().get();
                Thread.sleep(120_000);
            }

            System.out.println("queueing");
            List<Request<Void>> requests = new ArrayList<>();
            blames(victim, () -> {
                calls.forEach(call -> requests.add(call.get()));
                requests.getLast().await();
            });
            ok(cuStreamSynchronize(app.stream));
            requests.forEach(request -> blames(victim, request::await));
            blames(victim, () -> calls.getFirst().get().await());

            try (P2PComm survivors = comm.shrink()) {
                app.fill(memory, 1, total);
                CudaBuffers.onStream(survivors, app.stream)
                        .allreduce(all, all, ReduceOp.SUM)
                        .await();
                assertEquals(victim, app.read(memory, (int) total)[(int) total - 1]);
            }
        }
    }

    private static void blames(int rank, Runnable call) {
        assertEquals(rank, assertThrows(PeerFailedException.class, call::run).rank());
    }

    /** On a new communicator each time, rank 0 makes another call than its peers, leaves or aborts. */
    static void giveUp(P2PComm world) {
        try (Application app = new Application(world.device());
                CommBuffer values = world.allocate(INT8, SHARE, world.device())) {
            Function<P2PComm, StreamOrdered> on = comm -> CudaBuffers.onStream(comm, app.stream);
            BiConsumer<Class<? extends CommException>, Consumer<P2PComm>> check = (expected, atRankZero) -> {
                P2PComm comm = world.split(0, 0);
                on.apply(comm).allreduce(values, values, ReduceOp.SUM).await();
                world.barrier();
                if (world.rank() == 0) {
                    atRankZero.accept(comm);
                } else {
                    CommException failure = assertThrows(
                            expected,
                            () -> on.apply(comm)
                                    .allreduce(values, values, ReduceOp.SUM)
                                    .await());
                    assertTrue(
                            failure.getMessage().contains("rank 0") || failure instanceof MismatchException,
                            failure.getMessage());
                }
                ok(cuStreamSynchronize(app.stream));
                comm.close();
            };
            Class<MismatchException> mismatch = MismatchException.class;
            check.accept(
                    mismatch,
                    comm -> assertThrows(
                            mismatch,
                            () -> on.apply(comm)
                                    .allreduce(values, values, ReduceOp.MAX)
                                    .await()));
            check.accept(
                    mismatch,
                    comm -> assertThrows(
                            mismatch, () -> on.apply(comm).broadcast(values, 1).await()));
            check.accept(mismatch, comm -> assertThrows(mismatch, () -> comm.allreduce(values, values, ReduceOp.SUM)));
            check.accept(PeerFailedException.class, P2PComm::close);
            check.accept(PeerFailedException.class, P2PComm::abort);
        }
        abortBehindOwnWork(world);
    }

    /** On the staged path the root of a short broadcast can be done, and gone, before a peer makes the call. */
    static void rootLeavesEarly(P2PComm world) {
        try (Application app = new Application(world.device());
                CommBuffer value = world.allocate(INT8, 1, world.device());
                P2PComm comm = world.split(0, 0)) {
            StreamOrdered ordered = CudaBuffers.onStream(comm, app.stream);
            ordered.broadcast(value, 0).await();
            if (world.rank() == 0) {
                CommBuffer.of(new byte[] {42}).copyTo(value);
                ordered.broadcast(value, 0).await();
                comm.shutdown();
            }
            world.barrier();
            if (world.rank() > 0) {
                ordered.broadcast(value, 0).await();
            }
            assertEquals(42, Exchanges.contents(value)[0]);
        }
    }

    /** Closing a buffer aborts its call, whose request ends only when the stream has let go of it. */
    private static void abortBehindOwnWork(P2PComm world) {
        try (Application app = new Application(world.device());
                Turnstile turnstile = new Turnstile();
                P2PComm comm = world.split(world.rank(), 0)) {
            CommBuffer values = comm.allocate(INT8, 8, comm.device());
            StreamOrdered ordered = CudaBuffers.onStream(comm, app.stream);
            ordered.allreduce(values, values, ReduceOp.SUM).await();
            turnstile.hold(app.stream);
            Request<Void> request = ordered.allreduce(values, values, ReduceOp.SUM);
            values.close();
            assertFalse(request.await(Duration.ofMillis(50)));
            turnstile.open();
            assertThrows(CommAbortedException.class, request::await);
        }
    }
}
