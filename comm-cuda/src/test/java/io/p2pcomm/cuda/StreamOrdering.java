package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT8;
import static io.p2pcomm.cuda.Application.ok;
import static jcuda.driver.JCudaDriver.*;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUgraph;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamCaptureMode;

/** When calls on a stream wait, and how they fit among other calls. Each method is run by all ranks. */
final class StreamOrdering {
    private static final int SHARE = 100_000;

    private StreamOrdering() {}

    /** Rank 0 queues steps behind a stream that stands still, before any peer has made a call. */
    static void neverWaits(P2PComm comm) {
        int size = comm.worldSize();
        int steps = 3;
        try (Application app = new Application(comm.device());
                Application other = new Application(comm.device());
                Turnstile turnstile = new Turnstile()) {
            CUdeviceptr mine = app.allocate(SHARE);
            CUdeviceptr all = app.allocate((long) SHARE * size);
            CUdeviceptr kept = app.allocate((long) steps * SHARE * size);
            CommBuffer send = CudaBuffers.wrap(mine, INT8, SHARE, other.stream);
            CommBuffer recv = CudaBuffers.wrap(all, INT8, (long) SHARE * size, other.stream);
            StreamOrdered ordered = CudaBuffers.onStream(comm, app.stream);
            ordered.allreduce(send, send, ReduceOp.MAX).await();

            if (comm.rank() > 0) {
                comm.recv(CommBuffer.of(new byte[1]), 0, 0);
            }
            turnstile.hold(app.stream);
            List<Request<Void>> requests = new ArrayList<>();
            for (int step = 0; step < steps; step++) {
                ok(cuMemsetD8Async(mine, (byte) (10 * step + comm.rank()), SHARE, app.stream));
                requests.add(ordered.allgather(send, recv));
                ok(cuMemcpyDtoDAsync(kept.withByteOffset(step * recv.count()), all, recv.count(), app.stream));
            }
            // On another stream, it still comes after the others.
            requests.add(CudaBuffers.onStream(comm, other.stream).allreduce(send, send, ReduceOp.MAX));
            assertTrue(requests.stream().noneMatch(Request::isDone));
            for (int peer = 1; peer < size && comm.rank() == 0; peer++) {
                comm.send(CommBuffer.of(new byte[1]), peer, 0);
            }
            turnstile.open();

            for (int step = 0; step < steps; step++) {
                byte[] seen = app.read(kept.withByteOffset(step * recv.count()), (int) recv.count());
                assertArrayEquals(Exchanges.shares(comm, SHARE, 10 * step), seen);
            }
            assertEquals(10 * (steps - 1) + size - 1, other.read(mine, SHARE)[SHARE - 1]);
            requests.forEach(Request::await);
        }
    }

    /** For a job in which the last rank cannot queue. */
    static void alwaysWaits(P2PComm comm) {
        try (Application app = new Application(comm.device());
                CommBuffer all = comm.allocate(INT8, (long) SHARE * comm.worldSize(), comm.device())) {
            CUdeviceptr mine = app.allocate(SHARE);
            // The buffer's own stream must not count.
            CUstream destroyed = new CUstream();
            ok(cuStreamCreate(destroyed, 0));
            CommBuffer send = CudaBuffers.wrap(mine, INT8, SHARE, destroyed);
            ok(cuStreamDestroy(destroyed));
            for (int step = 0; step < 2; step++) {
                app.fill(mine, 10 * step + comm.rank(), SHARE);
                Request<Void> request = CudaBuffers.onStream(comm, app.stream).allgather(send, all);
                assertTrue(request.isDone() || comm.rank() < comm.worldSize() - 1);
                request.await();
                assertArrayEquals(Exchanges.shares(comm, SHARE, 10 * step), Exchanges.contents(all));
            }
        }
    }

    /** Ordinary calls before and after, on this communicator and another, with nothing awaited in between. */
    static void amongOtherCalls(P2PComm comm) {
        int size = comm.worldSize();
        try (Application app = new Application(comm.device());
                P2PComm twin = comm.split(0, 0);
                CommBuffer all = comm.allocate(INT8, 3L * SHARE * size, comm.device())) {
            for (int step = 0; step < 3; step++) {
                CUdeviceptr mine = app.allocate(SHARE);
                CommBuffer send = CudaBuffers.register(comm, mine, INT8, SHARE, app.stream);
                app.fill(mine, 10 * step + comm.rank(), SHARE);
                long part = (long) SHARE * size;
                List.of(
                                twin.allgatherAsync(send, all.slice(0, part)),
                                CudaBuffers.onStream(comm, app.stream).allgather(send, all.slice(part, part)),
                                (step == 1 ? comm : twin).allgatherAsync(send, all.slice(2 * part, part)))
                        .forEach(Request::await);
                for (int call = 0; call < 3; call++) {
                    assertArrayEquals(
                            Exchanges.shares(comm, SHARE, 10 * step), Exchanges.contents(all.slice(call * part, part)));
                }
                closeBehindAPeersStream(comm, app, send, all.slice(0, SHARE));
            }
        }
    }

    /** Rank 0's close waits for peers whose streams are waiting for rank 0. */
    private static void closeBehindAPeersStream(
            P2PComm comm, Application app, CommBuffer registered, CommBuffer spare) {
        if (comm.rank() == 0) {
            LockSupport.parkNanos(100_000_000);
            registered.close();
        }
        CudaBuffers.onStream(comm, app.stream).broadcast(spare, 0).await();
        registered.close();
    }

    /** Rank 1 closes memory that rank 0 had mapped, while rank 0's stream is already waiting in the next call. */
    static void closeAfterFirstCall(P2PComm comm) {
        try (Application app = new Application(comm.device());
                CommBuffer all = comm.allocate(INT8, (long) SHARE * comm.worldSize(), comm.device())) {
            List<CommBuffer> registered = Stream.generate(
                            () -> CudaBuffers.register(comm, app.allocate(SHARE), INT8, SHARE, app.stream))
                    .limit(4)
                    .toList();
            registered.forEach(mine -> comm.allgather(mine, all));
            StreamOrdered ordered = CudaBuffers.onStream(comm, app.stream);
            Request<Void> first = ordered.broadcast(all, 0);
            if (comm.rank() == 1) {
                first.await();
                registered.forEach(CommBuffer::close);
            }
            ordered.broadcast(all, 0).await();
            registered.forEach(CommBuffer::close);
        }
    }

    /** None of them has any effect. */
    static void refusals(P2PComm comm) {
        try (Application app = new Application(comm.device());
                CommBuffer bytes = comm.allocate(INT8, 8, comm.device())) {
            StreamOrdered ordered = CudaBuffers.onStream(comm, app.stream);
            ReduceOp own = ReduceOp.of("own", (_, _, _, _) -> {});
            refused(IllegalArgumentException.class, "own operator", () -> ordered.allreduce(bytes, bytes, own));
            refused(
                    IllegalArgumentException.class,
                    "PER_THREAD",
                    () -> comm.onStream(2).broadcast(bytes, 0));

            Request<?> unfinished = comm.recvAsync(bytes, 0, 0);
            refused(IllegalStateException.class, "unfinished", () -> ordered.broadcast(bytes, 0));
            assertTrue(unfinished.cancel());

            ok(cuStreamBeginCapture(app.stream, CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED));
            refused(IllegalStateException.class, "captured", () -> ordered.broadcast(bytes, 0));
            CUgraph graph = new CUgraph();
            ok(cuStreamEndCapture(app.stream, graph));
            ok(cuGraphDestroy(graph));

            ordered.broadcast(bytes, 0).await();
            CommBuffer host = CommBuffer.of(new byte[8]);
            ordered.allreduce(host, host, own).await();
        }
    }

    private static void refused(Class<? extends RuntimeException> kind, String reason, Runnable call) {
        String message = assertThrows(kind, call::run).getMessage();
        assertTrue(message.contains(reason), message);
    }
}
