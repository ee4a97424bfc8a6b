import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Times an allreduce of 300 arrays of 4 KiB in three ways, which take turns: scripts/p2pcomm launch -n 2 scripts/measure/ManyTensors.java */
public class ManyTensors {
    private static final int TENSORS = 300;
    private static final int FLOATS = 1024;
    private static final Stopwatch WATCH = new Stopwatch(Duration.ofMillis(10), 100);

    public static void main(String[] args) {
        try (P2PComm comm = P2PComm.fromEnvironment();
                CommBuffer packed = comm.allocate(DataType.FLOAT32, (long) TENSORS * FLOATS, Device.CPU)) {
            List<CommBuffer> tensors =
                    Stream.generate(() -> CommBuffer.of(new float[FLOATS])).limit(TENSORS).toList();
            CommBuffer all = CommBuffer.concat(tensors);
            List<Runnable> ways = List.of(
                    () -> tensors.forEach(tensor -> comm.allreduce(tensor, tensor, ReduceOp.SUM)),
                    () -> {
                        for (int i = 0; i < TENSORS; i++) {
                            tensors.get(i).copyTo(packed.slice((long) i * FLOATS, FLOATS));
                        }
                        comm.allreduce(packed, packed, ReduceOp.SUM);
                        for (int i = 0; i < TENSORS; i++) {
                            packed.slice((long) i * FLOATS, FLOATS).copyTo(tensors.get(i));
                        }
                    },
                    () -> comm.allreduce(all, all, ReduceOp.SUM));
            var batches = ways.stream().map(way -> Stopwatch.together(comm, way)).toList();
            batches.forEach(batch -> Stopwatch.warmUp(batch, Duration.ofSeconds(2)));
            long[] micros = Arrays.stream(WATCH.micros(batches)).mapToLong(Math::round).toArray();
            if (comm.rank() == 0) {
                System.out.println("one by one, packed by hand, and by concat, in us: " + Arrays.toString(micros));
            }
        }
    }
}
