package io.p2pcomm;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Link;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Who may touch a buffer when, and buffers of unusual size or number. */
class MemoryTest {
    private static final int BYTES = 48 << 20;

    /**
     * The memory outlives its arena here, and the arena's own cleanup marks it, as freeing would: its rank must have
     * stopped using it by then. A peer that borrowed it by address may still copy marks, and then must not succeed. An
     * array at the other end makes shared memory stream the message.
     */
    @ParameterizedTest
    @CsvSource({
        "TCP,0,false", "TCP,1,false", "NIO,0,false", "NIO,1,false",
        "SHM,0,false", "SHM,1,false", "SHM,0,true", "SHM,1,true"
    })
    @SuppressWarnings({"restricted", "MustBeClosedChecker"}) // These arenas own no memory.
    void closingAnArenaMidOperationFailsItAndNeverTouchesTheMemoryAgain(Link link, int closer, boolean otherHasArray) {
        try (Arena real = Arena.ofShared()) {
            MemorySegment closing = real.allocate(BYTES);
            MemorySegment other = otherHasArray ? MemorySegment.ofArray(new byte[BYTES]) : real.allocate(BYTES);
            MemorySegment received = closer == 1 ? closing : other;
            (closer == 0 ? closing : other).fill((byte) 1);
            AtomicBoolean anySucceeded = new AtomicBoolean();
            link.run(2, comm -> {
                Arena arena = Arena.ofShared();
                CommBuffer buffer = CommBuffer.of(
                        comm.rank() == closer ? closing.reinterpret(arena, _ -> closing.fill((byte) 2)) : other,
                        DataType.INT8);
                Request<?> request = comm.rank() == 0 ? comm.sendAsync(buffer, 1, 0) : comm.recvAsync(buffer, 0, 0);
                if (comm.rank() == closer) {
                    while (received.get(JAVA_BYTE, 0) == 0) {
                        request.await(Duration.ZERO);
                    }
                    arena.close();
                }
                try {
                    request.await();
                    anySucceeded.set(true);
                } catch (CommException e) {
                    assertTrue(e.getMessage().contains("a buffer was closed"), e.getMessage());
                }
            });
            boolean borrowed = link == Link.SHM && !otherHasArray;
            Set<Integer> afterAFailure = borrowed ? Set.of(0, 1, 2) : Set.of(0, 1);
            Set<Integer> allowed = closer == 1 ? Set.of(2) : anySucceeded.get() ? Set.of(1) : afterAFailure;
            for (long at = 0; at < BYTES; at += 4096) {
                int value = received.get(JAVA_BYTE, at);
                assertTrue(allowed.contains(value), value + " at " + at);
            }
        }
    }

    @Test
    void aLaterAllocationOfAGuardedArenaIsGuardedToo() {
        Link.MEMORY.run(1, comm -> {
            try (Arena real = Arena.ofConfined()) {
                List<Request<Received>> requests = new ArrayList<>();
                AtomicBoolean endedBeforeTheFree = new AtomicBoolean();
                try (Arena arena = Arena.ofShared()) {
                    comm.broadcast(CommBuffer.of(arena.allocate(8), DataType.INT8), 0);
                    @SuppressWarnings("restricted")
                    MemorySegment later = real.allocate(8)
                            .reinterpret(
                                    arena,
                                    _ -> endedBeforeTheFree.set(
                                            requests.getFirst().isDone()));
                    requests.add(comm.recvAsync(CommBuffer.of(later, DataType.INT8), 0, 0));
                    assertFalse(requests.getFirst().isDone());
                }
                assertTrue(endedBeforeTheFree.get());
                assertThrows(CommAbortedException.class, requests.getFirst()::await);
                comm.barrier();
            }
        });
    }

    @Test
    void closingAnAllocatedBufferFailsTheCollectiveThatUsesIt() {
        CountDownLatch closed = new CountDownLatch(1);
        Link.SHM.run(2, comm -> {
            CommBuffer data = comm.allocate(DataType.INT8, 1 << 20, Device.CPU);
            if (comm.rank() == 0) {
                Request<Void> request = comm.broadcastAsync(data, 0);
                data.close();
                closed.countDown();
                assertThrows(CommAbortedException.class, request::await);
            } else {
                closed.await();
                assertEquals(
                        0,
                        assertThrows(PeerFailedException.class, () -> comm.broadcast(data, 0))
                                .rank());
                data.close();
            }
        });
    }

    /** More than the shared heap has blocks for, so the last are ordinary memory. */
    @Test
    void allocatesAnyNumberOfBuffers() {
        Link.SHM.run(2, comm -> {
            List<CommBuffer> buffers = new ArrayList<>();
            for (int i = 0; i < (comm.rank() == 0 ? 8300 : 2); i++) {
                buffers.add(comm.allocate(DataType.INT64, 2048, Device.CPU));
            }
            for (CommBuffer buffer : List.of(buffers.getFirst(), buffers.getLast())) {
                buffer.segment().setAtIndex(JAVA_LONG, 2047, 5L + comm.rank());
                comm.broadcast(buffer, 0);
                assertEquals(5, buffer.segment().getAtIndex(JAVA_LONG, 2047));
            }
            buffers.forEach(CommBuffer::close);
        });
    }

    @Test
    void aPeerNeverReadsAFreedBufferInPlaceOfItsSuccessor() {
        Link.SHM.run(2, comm -> {
            for (long round = 1; round <= 20; round++) {
                try (CommBuffer buffer = comm.allocate(DataType.INT64, 10_000 * (1 + round % 3), Device.CPU)) {
                    assertEquals(0, buffer.segment().get(JAVA_LONG, 0));
                    buffer.segment().set(JAVA_LONG, 0, round + comm.rank());
                    comm.broadcast(buffer, 0);
                    assertEquals(round, buffer.segment().get(JAVA_LONG, 0));
                }
            }
        });
    }

    @Test
    @Tag("slow")
    void movesAShareOfMoreThan2GiB() {
        long big = (1L << 28) + 1001;
        long[] counts = {3, big};
        long[] probes = LongStream.concat(LongStream.range(0, 1000).map(i -> i * (big / 1000)), LongStream.of(big - 1))
                .toArray();
        try (Arena arena = Arena.ofShared()) {
            // Allocating takes longer than moving, so both links use the same memory, and each rank allocates its own.
            MemorySegment[] memories = new MemorySegment[2];
            for (Link link : List.of(Link.TCP, Link.SHM)) {
                long salt = link.name().hashCode();
                link.run(2, comm -> {
                    if (memories[comm.rank()] == null) {
                        memories[comm.rank()] = arena.allocate(JAVA_LONG, 3 + big);
                    }
                    MemorySegment memory = memories[comm.rank()];
                    CommBuffer all = CommBuffer.of(memory, DataType.INT64);
                    for (long probe : comm.rank() == 1 ? probes : new long[0]) {
                        memory.setAtIndex(JAVA_LONG, 3 + probe, probe + salt);
                    }
                    comm.allgatherv(all.slice(3L * comm.rank(), counts[comm.rank()]), all, counts);
                    for (long probe : probes) {
                        assertEquals(probe + salt, memory.getAtIndex(JAVA_LONG, 3 + probe));
                    }
                });
            }
        }
    }
}
