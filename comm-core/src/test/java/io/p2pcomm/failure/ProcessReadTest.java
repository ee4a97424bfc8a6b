package io.p2pcomm.failure;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.os.ProcessMemory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Messages that the receiver reads out of the sender's own memory. */
class ProcessReadTest {
    private static final int COUNT = 100_000;

    /** Some misaligned pairs of buffers are streamed instead. */
    private static final int PAGE_BYTES = 4096;

    @Test
    void theRingStandsInWhereTheSystemForbidsTheRead() {
        try (Job job = new Job(List.of(ProcessRank.special(List.of()), new ThreadRank())).join(_ -> Link.SHM.setup())) {
            job.run(seat -> exchange(seat, 1));
            job.rank(0).run(_ -> {
                Posix.forbidProcessReads();
                ProcessMemory own = new ProcessMemory(ProcessHandle.current().pid());
                long address = Arena.global().allocate(16).address();
                assertFalse(own.read(address, address + 8, 8));
                assertTrue(own.isRefused());
            });

            job.run(seat -> exchange(seat, 2));
            job.run(seat -> exchange(seat, 3));
            job.run(Seat::shutDown);
        }
    }

    @Test
    void aLoanThatTimesOutFailsItsReceiveToo() {
        Setup hasty = Link.SHM.setup().and(builder -> builder.operationTimeout(Duration.ofSeconds(1)));
        try (Job job = Job.of(2, 0).join(rank -> rank == 1 ? hasty : Link.SHM.setup())) {
            job.rank(0).run(seat -> seat.requests.add(seat.comm().recvAsync(floats(), 1, 0)));
            job.process(0).stop();
            job.rank(1).start(seat -> seat.comm().send(floats(), 0, 0)).fails(CommTimeoutException.class, "send #0");
            job.process(0).resume();

            job.rank(0).start(seat -> seat.requests.getFirst().await()).fails(CommTimeoutException.class, "#0");
        }
    }

    private static CommBuffer floats() {
        return CommBuffer.of(Arena.ofAuto().allocate(8L * COUNT, PAGE_BYTES), DataType.FLOAT32);
    }

    /** A new buffer may be a mapped file, which the C library does not copy, so it is lent wherever the cores are. */
    static void exchange(Seat seat, long salt) {
        Traffic traffic = new Traffic(seat.comm(), salt, false);
        int peer = 1 - seat.comm().rank();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mine = arena.allocate(8L * COUNT, PAGE_BYTES);
            MemorySegment theirs = arena.allocate(8L * COUNT, PAGE_BYTES);
            for (int i = 0; i < COUNT; i++) {
                mine.setAtIndex(JAVA_LONG, i, traffic.element(seat.comm().rank(), i));
            }
            seat.comm()
                    .sendrecv(
                            CommBuffer.of(mine, DataType.INT64), peer, CommBuffer.of(theirs, DataType.INT64), peer, 0);
            for (int i = 0; i < COUNT; i++) {
                assertEquals(traffic.element(peer, i), theirs.getAtIndex(JAVA_LONG, i));
            }
        }
    }
}
