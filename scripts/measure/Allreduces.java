import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import java.lang.foreign.Arena;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Times joining, a job's first allreduces, the 16-bit floats beside float32, and async calls beside blocking ones. */
public class Allreduces {
    private static final Stopwatch WATCH = new Stopwatch(Duration.ofNanos(500_000), 301);
    private static final int BUCKETS = 300;

    private final P2PComm comm;

    Allreduces(P2PComm comm) {
        this.comm = comm;
    }

    public static void main(String[] args) {
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            long joinedAt = System.currentTimeMillis();
            Allreduces allreduces = new Allreduces(comm);
            double first = allreduces.firstHundred();
            long joining = joinedAt - ManagementFactory.getRuntimeMXBean().getStartTime();
            allreduces.print("from the JVM's start until joined: %d ms", joining);
            allreduces.print("the first 100 of 16 KiB: %.1f us each", first);
            if (args.length == 0) {
                allreduces.types();
                allreduces.async();
            }
        }
    }

    private double firstHundred() {
        CommBuffer send = buffer(DataType.FLOAT32, 16 << 10);
        CommBuffer recv = buffer(DataType.FLOAT32, 16 << 10);
        return Stopwatch.alone(() -> comm.allreduce(send, recv, ReduceOp.SUM)).nanos(100) / 1e3 / 100;
    }

    private void types() {
        List<Runnable> calls = new ArrayList<>();
        for (DataType type : List.of(DataType.FLOAT32, DataType.BFLOAT16, DataType.FLOAT16)) {
            CommBuffer send = buffer(type, 1 << 20);
            CommBuffer recv = buffer(type, 1 << 20);
            calls.add(() -> comm.allreduce(send, recv, ReduceOp.SUM));
        }
        double[] us = medianMicros(calls);
        print("1 MiB: float32 %.0f us, bfloat16 %.2fx that, float16 %.2fx", us[0], us[1] / us[0], us[2] / us[0]);
    }

    private void async() {
        List<CommBuffer> buckets = new ArrayList<>();
        for (int i = 0; i < BUCKETS; i++) {
            buckets.add(buffer(DataType.FLOAT32, 4 << 10));
        }
        Runnable blocking = () -> buckets.forEach(bucket -> comm.allreduce(bucket, bucket, ReduceOp.MAX));
        Runnable together = () -> buckets.stream()
                .map(bucket -> comm.allreduceAsync(bucket, bucket, ReduceOp.MAX))
                .toList()
                .forEach(Request::await);
        double[] us = medianMicros(List.of(blocking, together));
        print("%d of 4 KiB: blocking %.0f us, async %.2fx that", BUCKETS, us[0], us[1] / us[0]);
    }

    /** The first rounds only warm up. */
    private double[] medianMicros(List<Runnable> contenders) {
        var batches = contenders.stream().map(call -> Stopwatch.together(comm, call)).toList();
        WATCH.micros(batches);
        return WATCH.micros(batches);
    }

    private static CommBuffer buffer(DataType type, long bytes) {
        return CommBuffer.of(Arena.global().allocate(bytes, 64).fill((byte) 0x3c), type);
    }

    private void print(String format, Object... figures) {
        if (comm.rank() == 0) {
            System.out.println(format.formatted(figures));
        }
    }
}
