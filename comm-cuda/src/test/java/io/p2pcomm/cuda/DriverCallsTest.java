package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT64;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.nio.file.Path;
import jcuda.driver.CUstream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** One warm collective makes few driver calls, and takes little device memory. */
@Tag("slow")
@ExtendWith(TestDriver.class)
class DriverCallsTest {
    private static final long SHORT_BYTES = 1 << 10;
    private static final long LONG_BYTES = 64 << 20;

    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(ints = {4, 8})
    void budgetsHold(int ranks) throws Exception {
        TestDriver.assumeStandIn("to count its calls");
        try (Job job = Job.of(folder, ranks, "STANDIN_KERNELS=1 STANDIN_GPUS=" + ranks, "budgets")) {
            job.assertEndsClean();
        }
    }

    static void checkBudgets(P2PComm comm) {
        int n = comm.worldSize();
        long count = LONG_BYTES / Long.BYTES;
        try (CommBuffer a = comm.allocate(INT64, count, comm.device());
                CommBuffer b = comm.allocate(INT64, count, comm.device())) {
            long few = SHORT_BYTES / Long.BYTES * n;
            check(comm, a.slice(0, few), b.slice(0, few), few / n, 3, 3);
            check(comm, a, b, count, n + 1, 4 * n);
            check(comm, wrapped(a), wrapped(b), count, 4 * n, 10 * n);
            assertTrue(TestDriver.count("peakKiB") - ((2 * LONG_BYTES) >> 10) < 256 << 10);
        }
    }

    private static CommBuffer wrapped(CommBuffer buffer) {
        return CudaBuffers.wrap(CudaBuffers.pointer(buffer), INT64, buffer.count(), new CUstream());
    }

    /** @param whole the count of an allreduce or a broadcast */
    private static void check(P2PComm comm, CommBuffer a, CommBuffer b, long whole, int toMove, int toReduce) {
        long share = a.count() / comm.worldSize();
        within(toMove, "allgather", comm, () -> comm.allgather(a.slice(0, share), b));
        within(toMove, "alltoall", comm, () -> comm.alltoall(a, b));
        within(toMove, "broadcast", comm, () -> comm.broadcast(a.slice(0, whole), 0));
        within(toReduce, "allreduce", comm, () -> comm.allreduce(a.slice(0, whole), b.slice(0, whole), ReduceOp.SUM));
        within(toReduce, "reduceScatter", comm, () -> comm.reduceScatter(a, b.slice(0, share), ReduceOp.SUM));
    }

    private static void within(int budget, String name, P2PComm comm, Runnable call) {
        call.run();
        comm.barrier();
        int work = -TestDriver.count("copies") - TestDriver.count("launches");
        int events = -TestDriver.count("records");
        int waits = -TestDriver.count("waits");
        call.run();
        work += TestDriver.count("copies") + TestDriver.count("launches");
        events += TestDriver.count("records");
        waits += TestDriver.count("waits");
        // A peer that went on to free its buffers would make this rank wait to unmap them, in the middle of the count.
        comm.barrier();
        String used = name + ": " + work + " copies and launches, " + events + " events, " + waits + " waits";
        System.out.println(used);
        assertTrue(work <= budget && events <= budget + 2 && waits <= 2, used + ", with a budget of " + budget);
    }
}
