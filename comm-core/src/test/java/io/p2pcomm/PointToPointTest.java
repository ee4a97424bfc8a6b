package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Buffers;
import io.p2pcomm.testing.Link;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class PointToPointTest {
    private static final int LARGE = 400_000;

    @ParameterizedTest
    @EnumSource
    void keepsTheOrderOfSmallAndLargeMessagesOnEveryKindOfMemory(Link link) {
        int[] counts = {LARGE, 0, 1, 513, 5000, 32_768, 32_769, 3, LARGE, 9};
        link.run(2, comm -> {
            try (Arena arena = Arena.ofShared()) {
                List<CommBuffer> buffers = new ArrayList<>();
                List<Request<Void>> sends = new ArrayList<>();
                for (int i = 0; i < counts.length; i++) {
                    buffers.add(Buffers.HOST.make(comm, counts[i], arena, i + comm.rank()));
                    CommBuffer.of(sequence(i, counts[i])).copyTo(buffers.getLast());
                    sends.add(comm.sendAsync(buffers.getLast(), 1 - comm.rank(), Long.MIN_VALUE));
                }
                for (int i = 0; i < counts.length; i++) {
                    buffers.add(Buffers.HOST.make(comm, LARGE, arena, i / 2));
                    Received got = comm.recv(buffers.getLast(), 1 - comm.rank(), Long.MIN_VALUE);
                    assertEquals(new Received(1 - comm.rank(), counts[i]), got);
                    int[] values = new int[counts[i]];
                    buffers.getLast().slice(0, counts[i]).copyTo(CommBuffer.of(values));
                    assertArrayEquals(sequence(i, counts[i]), values);
                }
                sends.forEach(Request::await);
                buffers.forEach(CommBuffer::close);
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void findsTheAwaitedMessageBehindUnwantedOnesAndCollectives(Link link) {
        int messages = 3000;
        link.run(2, comm -> {
            if (comm.rank() == 0) {
                List<Request<Void>> sends = IntStream.range(0, messages)
                        .mapToObj(tag -> comm.sendAsync(CommBuffer.of(sequence(tag, 300)), 1, tag))
                        .toList();
                assertEquals(1, comm.allreduce(comm.rank(), ReduceOp.SUM));
                sends.forEach(Request::await);
                return;
            }
            assertEquals(1, comm.allreduce(comm.rank(), ReduceOp.SUM));
            int[] values = new int[300];
            for (int tag = messages - 1; tag >= 0; tag--) {
                comm.recv(CommBuffer.of(values), 0, tag);
                assertArrayEquals(sequence(tag, 300), values);
            }
        });
    }

    @Test
    void deliversInOrderPastTheLimitOnUnmatchedMessages() {
        int messages = 30_000;
        Link.SHM.run(2, comm -> {
            List<Request<Void>> sends = new ArrayList<>();
            for (int i = 0; i < messages && comm.rank() == 0; i++) {
                sends.add(comm.sendAsync(CommBuffer.of(new long[] {i}), 1, 7));
            }
            comm.barrier();
            for (int i = 0; i < messages && comm.rank() == 1; i++) {
                assertEquals(i, comm.recvLong(0, 7));
            }
            sends.forEach(Request::await);
        });
    }

    @ParameterizedTest
    @EnumSource
    void receivesFromASetOrFromAnyAndSaysWho(Link link) {
        link.run(4, comm -> {
            if (comm.rank() > 0) {
                comm.send(CommBuffer.of(sequence(comm.rank(), comm.rank() * LARGE / 3)), 0, 1);
                return;
            }
            int[] values = new int[LARGE];
            Set<Integer> heard = new HashSet<>();
            for (int i = 0; i < 3; i++) {
                CommBuffer buffer = CommBuffer.of(values);
                Received got = i < 2 ? comm.recv(buffer, Set.of(1, 3), 1) : comm.recvAny(buffer, 1);
                assertEquals(i == 2, got.source() == 2);
                assertTrue(heard.add(got.source()));
                assertArrayEquals(
                        sequence(got.source(), got.source() * LARGE / 3), Arrays.copyOf(values, (int) got.count()));
            }
        });
    }

    @Test
    void aShortMessageNeverOvertakesAnEarlierSendOrReceive() {
        Link.SHM.run(2, comm -> {
            Random counts = new Random(4);
            Random ways = new Random(comm.rank());
            List<Runnable> checks = new ArrayList<>();
            for (int i = 0; i < 3000; i++) {
                int[] expected = sequence(i, counts.nextInt(50) == 0 ? 40_000 : counts.nextInt(600));
                int[] values = comm.rank() == 0 ? expected : new int[expected.length];
                CommBuffer buffer = CommBuffer.of(values);
                if (ways.nextInt(4) == 0) {
                    Request<?> request = comm.rank() == 0 ? comm.sendAsync(buffer, 1, 5) : comm.recvAsync(buffer, 0, 5);
                    checks.add(request::await);
                } else if (comm.rank() == 0) {
                    comm.send(buffer, 1, 5);
                } else {
                    assertEquals(new Received(0, expected.length), comm.recv(buffer, 0, 5));
                }
                checks.add(() -> assertArrayEquals(expected, values));
            }
            checks.forEach(Runnable::run);
        });
    }

    @Test
    void sendsToItself() {
        Link.TCP.run(1, comm -> {
            int[] values = new int[LARGE];
            Request<Void> send = comm.sendAsync(CommBuffer.of(sequence(1, LARGE)), 0, 0);
            assertEquals(new Received(0, LARGE), comm.recvAny(CommBuffer.of(values), 0));
            send.await();
            assertArrayEquals(sequence(1, LARGE), values);
        });
    }

    @ParameterizedTest
    @EnumSource
    void refusesAMessageTooLongForItsBufferAndWritesNothingPastIt(Link link) {
        for (int count : new int[] {3, 5000, LARGE}) {
            int[] room = new int[count];
            MismatchException thrown = assertThrows(
                    MismatchException.class,
                    () -> link.run(2, comm -> {
                        if (comm.rank() == 0) {
                            comm.send(CommBuffer.of(sequence(1, count)), 1, 4);
                        } else {
                            comm.recv(CommBuffer.of(room).slice(0, count - 1), 0, 4);
                        }
                    }));
            assertTrue(thrown.getMessage().contains("too long"), thrown.getMessage());
            assertTrue(thrown.getMessage().contains("send(" + count + " INT32)"), thrown.getMessage());
            assertArrayEquals(new int[count], room);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aRequestIsStillGoodAfterATimeoutOrAnAbortedWait(Link link) {
        link.run(2, comm -> {
            if (comm.rank() == 0) {
                comm.barrier();
                comm.send(42L, 1, 0);
                return;
            }
            long[] cell = new long[1];
            Request<Received> request = comm.recvAsync(CommBuffer.of(cell), 0, 0);
            assertFalse(request.await(Duration.ofMillis(5)));
            assertFalse(request.await(Instant.now().minusSeconds(1)));
            Thread waiter = Thread.currentThread();
            Thread.ofPlatform().start(request::abortWait).join();
            assertFalse(request.await(Duration.ofSeconds(Long.MAX_VALUE)));
            Thread later = Thread.ofPlatform().start(() -> {
                LockSupport.parkNanos(20_000_000);
                request.abortWait();
            });
            assertThrows(CommAbortedException.class, request::await);
            later.join();
            waiter.interrupt();
            assertThrows(CommAbortedException.class, request::await);
            assertTrue(Thread.interrupted());
            assertFalse(request.isDone());
            comm.barrier();
            assertTrue(request.await(Instant.MAX));
            assertEquals(new Received(0, 1), request.await());
            assertEquals(42, cell[0]);
        });
    }

    @Test
    void aCancelledReceiveLeavesItsMessageToTheNext() {
        CountDownLatch cancelled = new CountDownLatch(1);
        Link.SHM.run(2, comm -> {
            if (comm.rank() == 0) {
                cancelled.await();
                comm.send(2.5, 1, 0);
                return;
            }
            double[] unused = new double[1];
            Request<Received> first = comm.recvAnyAsync(CommBuffer.of(unused), 0);
            Request<Received> second = comm.recvAsync(CommBuffer.of(new double[1]), 0, 0);
            assertTrue(first.cancel());
            cancelled.countDown();
            assertThrows(CommAbortedException.class, first::await);
            assertEquals(new Received(0, 1), second.await());
            assertFalse(second.cancel());
            assertEquals(0, unused[0]);
        });
    }

    private static int[] sequence(int salt, int count) {
        return IntStream.range(0, count).map(i -> i * 31 + salt).toArray();
    }

    @Test
    void recvAnyTakesAMessageToSelfOnceThePeersHaveLeft() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            if (comm.rank() == 0) {
                assertThrows(PeerFailedException.class, () -> comm.recvLong(1, 1));
                CommBuffer buffer = CommBuffer.of(new long[1]);
                for (long i = 0; i < 100; i++) {
                    comm.send(i, 0, 7);
                    assertEquals(0, comm.recvAny(buffer, 7).source());
                }
                assertThrows(PeerFailedException.class, () -> comm.recvAny(buffer, 7));
            }
        });
    }
}
