import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import java.time.Duration;
import java.util.List;

/** Times a reduction of many passes beside a broadcast, which sends the same bytes the same way as one message. */
public class Passes {
    public static void main(String[] args) {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            for (int mebibytes : new int[] {4, 16, 64}) {
                CommBuffer values = CommBuffer.of(new int[mebibytes << 18]);
                double[] us = new Stopwatch(Duration.ZERO, 5).micros(List.of(
                        Stopwatch.together(comm, () -> comm.broadcast(values, 1)),
                        Stopwatch.together(comm, () -> comm.reduce(values, values, ReduceOp.SUM, 0))));
                if (comm.rank() == 0) {
                    System.out.printf("%2d MiB: broadcast %4.0f ms, reduce %4.0f ms%n", mebibytes, us[0] / 1e3, us[1] / 1e3);
                }
            }
        }
    }
}
