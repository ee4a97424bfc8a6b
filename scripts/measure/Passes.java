import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;

/** Times a reduction of many passes beside a broadcast, which sends the same bytes the same way as one message. */
public class Passes {
    private static final int ROUNDS = 5;

    public static void main(String[] args) {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            for (int mebibytes : new int[] {4, 16, 64}) {
                CommBuffer values = CommBuffer.of(new int[mebibytes << 18]);
                long[][] nanos = new long[2][ROUNDS];
                for (int round = 0; round < ROUNDS; round++) {
                    nanos[0][round] = time(comm, () -> comm.broadcast(values, 1));
                    nanos[1][round] = time(comm, () -> comm.reduce(values, values, ReduceOp.SUM, 0));
                }
                if (comm.rank() == 0) {
                    System.out.printf(
                            "%2d MiB: broadcast %4d ms, reduce %4d ms%n", mebibytes, medianMillis(nanos[0]), medianMillis(nanos[1]));
                }
            }
        }
    }

    private static long time(P2PComm comm, Runnable call) {
        comm.barrier();
        long start = System.nanoTime();
        call.run();
        return System.nanoTime() - start;
    }

    private static long medianMillis(long[] nanos) {
        return Arrays.stream(nanos).sorted().toArray()[ROUNDS / 2] / 1_000_000;
    }
}
