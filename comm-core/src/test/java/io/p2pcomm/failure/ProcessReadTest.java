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

    @Test
    void theRingStandsInWhereTheSystemForbidsTheRead() {
        try (Job job = new Job(List.of(ProcessRank.special(List.of()), new ThreadRank())).join(_ -> Link.SHM.setup())) {
            job.run(seat -> allgather(seat, 1));
            job.rank(0).run(_ -> {
                Posix.forbidProcessReads();
                ProcessMemory own = new ProcessMemory(ProcessHandle.current().pid());
                long address = Arena.global().allocate(16).address();
                assertFalse(own.read(address, address + 8, 8));
                assertTrue(own.isRefused());
            });

            job.run(seat -> allgather(seat, 2));
            job.run(seat -> allgather(seat, 3));
            job.run(Seat::shutDown);
        }
    }

    @Test
    void memoryThatTheSenderHasTakenBackIsNotTakenForData() {
        Setup hasty = Link.SHM.setup().and(builder -> builder.operationTimeout(Duration.ofSeconds(1)));
        try (Job job = Job.of(2, 0).join(rank -> rank == 1 ? hasty : Link.SHM.setup())) {
            job.rank(0).run(seat -> seat.requests.add(seat.comm().broadcastAsync(floats(), 1)));
            job.process(0).stop();
            job.rank(1)
                    .start(seat -> seat.comm().broadcast(floats(), 1))
                    .fails(CommTimeoutException.class, "broadcast #0");
            job.process(0).resume();

            job.rank(0).start(seat -> seat.requests.getFirst().await()).fails(CommTimeoutException.class, "#0");
        }
    }

    private static CommBuffer floats() {
        return CommBuffer.of(Arena.ofAuto().allocate(JAVA_LONG, COUNT), DataType.FLOAT32);
    }

    private static void allgather(Seat seat, long salt) {
        Traffic traffic = new Traffic(seat.comm(), salt, false);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mine = arena.allocate(JAVA_LONG, COUNT);
            MemorySegment all = arena.allocate(JAVA_LONG, 2 * COUNT);
            for (int i = 0; i < COUNT; i++) {
                mine.setAtIndex(JAVA_LONG, i, traffic.element(seat.comm().rank(), i));
            }
            seat.comm().allgather(CommBuffer.of(mine, DataType.INT64), CommBuffer.of(all, DataType.INT64));
            for (int i = 0; i < 2 * COUNT; i++) {
                assertEquals(traffic.element(i / COUNT, i % COUNT), all.getAtIndex(JAVA_LONG, i));
            }
        }
    }
}
