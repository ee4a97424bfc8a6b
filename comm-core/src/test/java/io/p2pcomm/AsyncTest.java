package io.p2pcomm;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.testing.Buffers;
import io.p2pcomm.testing.Contract;
import io.p2pcomm.testing.Link;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class AsyncTest {
    @ParameterizedTest
    @EnumSource
    void advancesWhileTheCallerSleeps(Link link) {
        link.run(3, comm -> {
            float[] values = new float[1_000_000];
            Arrays.fill(values, comm.rank());
            Request<Void> request = comm.allreduceAsync(CommBuffer.of(values), CommBuffer.of(values), ReduceOp.AVG);
            while (!request.isDone()) {
                Thread.sleep(5);
            }
            assertEquals(1f, values[0]);
            assertEquals(1f, values[values.length - 1]);
        });
    }

    @ParameterizedTest
    @EnumSource
    void aCallbackMayBlockOnTheCommunicator(Link link) {
        CountDownLatch chained = new CountDownLatch(1);
        link.run(2, comm -> {
            if (comm.rank() == 1) {
                chained.await();
            }
            CompletableFuture<Long> sum = comm.barrierAsync()
                    .toCompletableFuture()
                    .thenApply(_ -> comm.allreduce(comm.rank() + 1L, ReduceOp.SUM))
                    .thenCompose(
                            total -> comm.barrierAsync().toCompletableFuture().thenApply(_ -> total));
            chained.countDown();
            assertEquals(3, sum.get(60, SECONDS));
        });
    }

    @Test
    void aFutureCarriesTheFailure() {
        Link.MEMORY.run(1, comm -> {
            CompletableFuture<Received> future =
                    comm.recvAsync(CommBuffer.of(new int[1]), 0, 0).toCompletableFuture();
            comm.abort();
            ExecutionException thrown = assertThrows(ExecutionException.class, () -> future.get(60, SECONDS));
            assertInstanceOf(CommAbortedException.class, thrown.getCause());
        });
    }

    @ParameterizedTest
    @EnumSource
    void platformAndVirtualThreadsCallAtOnce(Link link) {
        link.run(2, comm -> {
            try (ExecutorService virtual = Executors.newVirtualThreadPerTaskExecutor();
                    ExecutorService platform = Executors.newCachedThreadPool()) {
                List<Future<?>> threads = new ArrayList<>();
                for (int i = 0; i < 8; i++) {
                    int tag = i;
                    P2PComm own = comm.split(0, 0);
                    threads.add((i % 4 == 0 ? platform : virtual).submit(() -> converse(comm, own, tag)));
                }
                for (Future<?> thread : threads) {
                    thread.get();
                }
            }
        });
    }

    private static void converse(P2PComm shared, P2PComm own, int tag) {
        Contract contract = new Contract(own, Buffers.HOST);
        for (long round = 0; round < 20; round++) {
            shared.send(round + tag, 1 - shared.rank(), tag);
            contract.check(Operation.ALLREDUCE, (int) round * 2000, round % 2 == 0, false);
            assertEquals(round + tag, shared.recvLong(1 - shared.rank(), tag));
        }
    }

    @Test
    void anOperatorThatThrowsFailsItsRankWithTheCause() {
        ArithmeticException fault = new ArithmeticException("no");
        Link.TCP.run(2, comm -> {
            ReduceOp op = ReduceOp.of("faulty", (_, _, _, _) -> {
                throw fault;
            });
            CommBuffer data = CommBuffer.of(new int[4]);
            CommException thrown = assertThrows(CommException.class, () -> {
                comm.reduce(data, data, op, 0);
                comm.barrier();
            });
            assertTrue(
                    comm.rank() == 0
                            ? fault.equals(thrown.getCause())
                            : thrown instanceof PeerFailedException failed && failed.rank() == 0,
                    thrown.toString());
        });
    }
}
