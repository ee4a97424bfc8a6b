package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT64;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import java.nio.file.Path;
import java.util.function.Supplier;
import java.util.stream.Stream;
import jcuda.driver.CUstream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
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

    @Test
    void aCallOnAStreamQueuesLittleOnEightRanks() throws Exception {
        TestDriver.assumeStandIn("to count its calls");
        try (Job job = Job.of(folder, 8, "STANDIN_KERNELS=1 STANDIN_GPUS=8", "streamBudgets")) {
            job.assertEndsClean();
        }
    }

    /** By IPC, with blocks that are aligned and that are not, and then with a reduction so short that it is staged. */
    static void checkBudgetsOnStream(P2PComm comm) {
        int n = comm.worldSize();
        for (int share : new int[] {8192, 8193, 3}) {
            try (CommBuffer a = comm.allocate(INT64, (long) n * share, comm.device());
                    CommBuffer b = comm.allocate(INT64, (long) n * share, comm.device())) {
                StreamOrdered ordered = comm.onStream(0);
                queuesAtMost(5, "allgather", () -> ordered.allgather(a.slice(0, share), b));
                queuesAtMost(5, "alltoall", () -> ordered.alltoall(a, b));
                queuesAtMost(4, "broadcast", () -> ordered.broadcast(a, 0));
                queuesAtMost(7, "allreduce", () -> ordered.allreduce(a, b, ReduceOp.SUM));
                queuesAtMost(6, "reduceScatter", () -> ordered.reduceScatter(a, b.slice(1, share), ReduceOp.SUM));
            }
        }
    }

    private static void queuesAtMost(int budget, String name, Supplier<Request<Void>> call) {
        call.get().await();
        int before = queuedSoFar();
        call.get().await();
        int queued = queuedSoFar() - before;
        assertTrue(queued > 0 && queued <= budget, name + " made " + queued + " calls, with a budget of " + budget);
    }

    private static int queuedSoFar() {
        return Stream.of("copies", "launches", "flags", "records", "waits")
                .mapToInt(TestDriver::count)
                .sum();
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
