package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.slf4j.LoggerFactory;

/** What a program and its log learn of calls, bytes and late ranks. */
class StatsTest {
    private static final Duration LATE = Duration.ofMillis(600);

    @ParameterizedTest
    @EnumSource(LocalJob.Network.class)
    void callsAndPayloadAreCounted(LocalJob.Network network) {
        LocalJob.run(2, network, comm -> {
            int peer = 1 - comm.rank();
            long large = 40 << 20;
            try (CommBuffer own = comm.allocate(DataType.INT8, large, Device.CPU);
                    CommBuffer all = comm.allocate(DataType.INT8, 2 * large, Device.CPU)) {
                comm.allgather(own, all);
            }
            CommStats before = comm.stats();
            comm.allgather(1L);
            Request<?> sent = comm.sendAsync(CommBuffer.of(new int[100 + comm.rank()]), peer, 0);
            comm.recv(CommBuffer.of(new int[1000]), peer, 0);
            sent.await();
            CommStats after = comm.stats();
            assertEquals(
                    List.of(1L, large, large), List.of(before.calls(), before.bytesSent(), before.bytesReceived()));
            assertEquals(
                    List.of(4L, large + 408 + 4L * comm.rank(), large + 408 + 4L * peer),
                    List.of(after.calls(), after.bytesSent(), after.bytesReceived()));
            assertThrows(IllegalArgumentException.class, () -> after.waitedFor(2));
            try (P2PComm part = comm.split(0, 0)) {
                assertEquals(0, part.stats().calls());
            }
        });
    }

    /** In a ring, most ranks wait for a neighbour that is waiting too. */
    @Test
    void theLateRankIsBlamedAndNotItsNeighbours() {
        CommOptions ring =
                CommOptions.builder().algorithm(Algorithm.ALLGATHER_RING).build();
        CountDownLatch blamed = new CountDownLatch(3);
        LocalJob.run(4, LocalJob.Network.IN_MEMORY, ring, comm -> {
            if (comm.rank() == 2) {
                blamed.await();
                comm.allgather(1L);
                return;
            }
            Request<?> request = comm.allgatherAsync(CommBuffer.of(new long[1]), CommBuffer.of(new long[4]));
            while (comm.stats().waitedFor(2).compareTo(LATE) < 0) {
                request.await(Duration.ofMillis(200));
            }
            blamed.countDown();
            request.await();
            assertTrue(comm.stats().waited().compareTo(LATE) >= 0);
            assertTrue(
                    comm.stats().toString().contains(" s for rank 2"),
                    comm.stats().toString());
        });
    }

    @Test
    void aReceiveCountsOnlyOnceItIsWaitedFor() {
        LocalJob.run(
                1,
                LocalJob.Network.IN_MEMORY,
                comm -> assertEquals(Duration.ZERO, comm.stats().waited()));
        CountDownLatch waited = new CountDownLatch(1);
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            if (comm.rank() == 1) {
                waited.await();
                comm.send(1L, 0, 0);
                return;
            }
            Request<?> request = comm.recvAsync(CommBuffer.of(new long[1]), 1, 0);
            Thread.sleep(150);
            assertEquals(Duration.ZERO, comm.stats().waited());
            while (comm.stats().waitedFor(1).isZero()) {
                request.await(Duration.ofMillis(20));
            }
            assertEquals("Request[recv #0 from rank 1 with tag 0, pending]", request.toString());
            waited.countDown();
            request.await();
            assertEquals("P2PComm[rank 0 of 2, " + comm.device() + ", 1 calls]", comm.toString());
        });
    }

    @Test
    void aLongWaitIsLoggedWithTheMissingRanksAndLessAndLessOften() {
        Logger logger = (Logger) LoggerFactory.getLogger("io.p2pcomm.internal.engine.fault.WaitWarning");
        BlockingQueue<ILoggingEvent> warnings = new LinkedBlockingQueue<>();
        AppenderBase<ILoggingEvent> appender = new AppenderBase<>() {
            @Override
            protected void append(ILoggingEvent event) {
                warnings.add(event);
            }
        };
        appender.start();
        logger.addAppender(appender);
        logger.setLevel(Level.WARN);
        logger.setAdditive(false);
        try {
            CommOptions options =
                    CommOptions.builder().warnAfter(Duration.ofMillis(200)).build();
            List<ILoggingEvent> first = new ArrayList<>();
            LocalJob.run(4, LocalJob.Network.IN_MEMORY, options, comm -> {
                // Until every rank that is not late has said so, a warning may name it too.
                while (comm.rank() == 2
                        && (first.size() < 4
                                || !first.getLast().getFormattedMessage().contains("for rank 2,"))) {
                    first.add(warnings.take());
                }
                comm.barrier();
            });
            assertTrue(first.getLast()
                    .getFormattedMessage()
                    .matches("barrier #0 has waited [0-9.]+ s for rank 2, which has not arrived; .*"));
            assertTrue(first.get(3).getTimeStamp() - first.get(0).getTimeStamp() >= 600, first.toString());

            warnings.clear();
            for (CommOptions.Builder quiet : List.of(
                    CommOptions.builder().warnAfter(Duration.ZERO),
                    CommOptions.builder().warnAfter(Duration.ofMillis(1)).operationTimeout(Duration.ZERO))) {
                LocalJob.run(2, LocalJob.Network.IN_MEMORY, quiet.build(), comm -> {
                    Thread.sleep(400L * comm.rank());
                    comm.barrier();
                });
            }
            assertEquals(List.of(), List.copyOf(warnings));
        } finally {
            logger.detachAppender(appender);
            logger.setLevel(null);
            logger.setAdditive(true);
        }
    }
}
