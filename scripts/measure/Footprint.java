import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/**
 * Joins, moves a message of the given size in MiB by allgather, allreduce and prefixSum, and checks the results. Prints
 * the longest join from the last rank's start, and the most that a rank's memory grew beyond its buffer. Then waits, and
 * prints the share of a core that this took.
 */
public class Footprint {
    public static void main(String[] args) throws Exception {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment memory = arena.allocate(Long.parseLong(args[0]) << 20);
            long before = proportionalKib();
            long started = System.currentTimeMillis();
            try (P2PComm comm = P2PComm.fromEnvironment()) {
                long joined = System.currentTimeMillis();
                exchange(comm, memory);
                long grown = comm.allreduce(proportionalKib() - before, ReduceOp.MAX);
                long join = comm.allreduce(joined, ReduceOp.MAX) - comm.allreduce(started, ReduceOp.MAX);
                double waiting = comm.allreduce(shareOfACoreWhileWaiting(comm), ReduceOp.MAX);
                if (comm.rank() == 0) {
                    System.out.printf(
                            Locale.ROOT,
                            "%6d %12s %8.2f %16.1f %16.2f%n",
                            comm.worldSize(),
                            args[0],
                            join / 1e3,
                            grown / 1024.0,
                            100 * waiting);
                }
            }
        }
    }

    private static void exchange(P2PComm comm, MemorySegment memory) {
        int size = comm.worldSize();
        long share = memory.byteSize() / size;
        CommBuffer all = CommBuffer.of(memory, DataType.INT8).slice(0, share * size);
        CommBuffer mine = all.slice(comm.rank() * share, share);
        mine.segment().fill((byte) comm.rank());
        comm.allgather(mine, all);
        comm.allreduce(all, all, ReduceOp.SUM);
        comm.prefixSum(all, all, ReduceOp.SUM);
        for (long at = 0; at < share * size; at += 4093) {
            if (memory.get(ValueLayout.JAVA_BYTE, at) != (byte) (at / share * size * (comm.rank() + 1))) {
                throw new AssertionError("wrong byte at " + at);
            }
        }
    }

    /** Rank 0 keeps the others waiting twice; the first time lets their compilers finish. */
    private static double shareOfACoreWhileWaiting(P2PComm comm) throws InterruptedException {
        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        double share = 0;
        for (int round = 0; round < 2; round++) {
            long cpu = system.getProcessCpuTime();
            long start = System.nanoTime();
            Thread.sleep(comm.rank() == 0 ? 5000 : 0);
            comm.barrier();
            share = (double) (system.getProcessCpuTime() - cpu) / (System.nanoTime() - start);
        }
        return share;
    }

    /** Resident memory, with shared pages divided among the processes that map them. */
    private static long proportionalKib() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/smaps_rollup")).stream()
                .filter(line -> line.startsWith("Pss_Anon:") || line.startsWith("Pss_Shmem:"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
                .sum();
    }
}
