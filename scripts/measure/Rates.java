import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.lang.foreign.ValueLayout;
import java.util.function.IntFunction;

/** Prints the Mbit/s that a rank receives in long collectives, counting only the bytes that it has to. */
public class Rates {
    private static final int CALLS = 3;

    public static void main(String[] args) {
        int count = Integer.parseInt(args[0]) << 18;
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            measure(comm, "allocated", count, length -> comm.allocate(DataType.INT32, length, Device.CPU));
            measure(comm, "arrays", count, length -> CommBuffer.of(new int[length]));
        }
    }

    private static void measure(P2PComm comm, String memory, int count, IntFunction<CommBuffer> buffers) {
        int ranks = comm.worldSize();
        double bytes = 4.0 * count;
        try (CommBuffer share = buffers.apply(count);
                CommBuffer sums = buffers.apply(count);
                CommBuffer all = buffers.apply(ranks * count)) {
            share.segment().setAtIndex(ValueLayout.JAVA_INT, count - 1, 1);
            double allgather = rate(comm, bytes * (ranks - 1), () -> comm.allgather(share, all));
            double allreduce =
                    rate(comm, 2 * bytes * (ranks - 1) / ranks, () -> comm.allreduce(share, sums, ReduceOp.SUM));
            double broadcast = rate(comm, bytes, () -> comm.broadcast(sums, 0));
            if (sums.segment().getAtIndex(ValueLayout.JAVA_INT, count - 1) != ranks) {
                throw new AssertionError("the sum is wrong");
            }
            if (comm.rank() == 0) {
                System.out.printf(
                        "%-9s allgather %5.0f, allreduce %5.0f, broadcast %5.0f Mbit/s%n",
                        memory, allgather, allreduce, broadcast);
            }
        }
    }

    private static double rate(P2PComm comm, double bytes, Runnable call) {
        call.run();
        comm.barrier();
        long start = System.nanoTime();
        for (int i = 0; i < CALLS; i++) {
            call.run();
        }
        comm.barrier();
        return 8000 * bytes * CALLS / (System.nanoTime() - start);
    }
}
