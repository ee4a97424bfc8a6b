package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Link;
import java.lang.foreign.Arena;
import java.lang.reflect.Method;
import java.util.concurrent.Callable;
import org.junit.jupiter.api.Test;

/** What the library itself uses: heap and processor time. */
class FootprintTest {
    @Test
    void smallBlockingCollectivesAllocateNothing() {
        Link.SHM.run(2, comm -> {
            try (Arena arena = Arena.ofShared()) {
                CommBuffer[] small = {CommBuffer.of(new float[2]), CommBuffer.of(new float[4])};
                CommBuffer[] larger = {
                    CommBuffer.of(arena.allocate(4000), DataType.FLOAT32),
                    CommBuffer.of(arena.allocate(8000), DataType.FLOAT32)
                };
                long[] counts = {2, 2};
                Runnable round = () -> {
                    comm.barrier();
                    comm.allgather(small[0], small[1]);
                    comm.allgather(larger[0], larger[1]);
                    comm.allgatherv(small[0], small[1], counts);
                    comm.allreduce(larger[0], larger[0], ReduceOp.SUM);
                    comm.broadcast(small[0], 1);
                };
                // Heartbeats and other duties allocate a little each tick, so the quietest stretch is what counts.
                Callable<Long> allocated = ownCounter("getCurrentThreadAllocatedBytes");
                long least = Long.MAX_VALUE;
                for (int stretch = 0; stretch < 40; stretch++) {
                    long before = allocated.call();
                    for (int i = 0; i < 1000; i++) {
                        round.run();
                    }
                    least = Math.min(least, allocated.call() - before);
                }
                assertTrue(least < 1000, least + " bytes in 6,000 calls");
            }
        });
    }

    @Test
    void aWaitingRankSleeps() {
        Link.SHM.run(2, comm -> {
            comm.barrier();
            if (comm.rank() == 0) {
                Thread.sleep(1500);
                comm.barrier();
                return;
            }
            long before = ownCounter("getCurrentThreadCpuTime").call();
            comm.barrier();
            long usedMillis = (ownCounter("getCurrentThreadCpuTime").call() - before) / 1_000_000;
            assertTrue(usedMillis < 300, usedMillis + " ms of processor time");
        });
    }

    /** By reflection, as the tests are compiled into a module that does not read the management modules. */
    static Callable<Long> ownCounter(String getter) throws ReflectiveOperationException {
        Object threads = Class.forName("java.lang.management.ManagementFactory")
                .getMethod("getThreadMXBean")
                .invoke(null);
        Method method = Class.forName("com.sun.management.ThreadMXBean").getMethod(getter);
        return () -> (Long) method.invoke(threads);
    }
}
