import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import java.lang.foreign.Arena;
import java.util.Arrays;
import java.util.Locale;

/** Times one P2PComm collective through the public API, by the method in docs/performance.md. */
abstract class Timing {
    private static final int BATCHES = 7;
    private static final double BATCH_SECONDS = 0.04;
    private static final double JIT_SECONDS = 1;

    final P2PComm comm = P2PComm.fromEnvironment();
    private final boolean varying = System.getenv("VARY") != null;
    private boolean rewriting;

    /** With VARY, every second call uses these instead, which are one element longer for each rank. */
    private CommBuffer otherSend;

    private CommBuffer otherRecv;

    abstract void call(CommBuffer send, CommBuffer recv);

    abstract float[] expected(int count, int round);

    /** Arguments: plain|heap|allocated|cuda BYTES_PER_RANK... Prints one "bytes,microseconds" line per size. */
    void run(String[] args) {
        try (comm) {
            measure(args[0], 2, JIT_SECONDS / BATCHES);
            for (String bytes : Arrays.copyOfRange(args, 1, args.length)) {
                double seconds = measure(args[0], Integer.parseInt(bytes) / Float.BYTES, BATCH_SECONDS);
                if (comm.rank() == 0) System.out.printf(Locale.ROOT, "%s,%.3f%n", bytes, seconds * 1e6);
            }
        }
    }

    static float[] values(int owner, int count, int round) {
        float[] values = new float[count];
        for (int i = 0; i < count; i++) values[i] = (owner * 31 + i + round) % 1021;
        return values;
    }

    private double measure(String memory, int count, double batchSeconds) {
        float[] expected = expected(count, 1);
        try (Arena arena = Arena.ofShared();
                CommBuffer send = buffer(memory, count, arena);
                CommBuffer recv = buffer(memory, expected.length, arena);
                CommBuffer longerSend = varying ? buffer(memory, count + 1, arena) : null;
                CommBuffer longerRecv = varying ? buffer(memory, expected.length / count * (count + 1L), arena) : null) {
            otherSend = longerSend;
            otherRecv = longerRecv;
            CommBuffer.of(values(comm.rank(), count, 0)).copyTo(send);
            rewriting = System.getenv("REWRITE") != null;
            batch(send, recv, 2);
            long calls = 2;
            while (batch(send, recv, calls) * calls < batchSeconds) calls *= 2;
            double[] times = new double[BATCHES];
            for (int b = 0; b < BATCHES; b++) times[b] = batch(send, recv, calls);

            CommBuffer.of(values(comm.rank(), count, 1)).copyTo(send);
            rewriting = false;
            batch(send, recv, 1);
            float[] actual = new float[expected.length];
            recv.copyTo(CommBuffer.of(actual));
            if (!Arrays.equals(actual, expected)) throw new AssertionError("wrong result at " + count + " elements");
            Arrays.sort(times);
            return times[BATCHES / 2];
        }
    }

    private CommBuffer buffer(String memory, long count, Arena arena) {
        return switch (memory) {
            case "plain" -> CommBuffer.of(arena.allocate(count * Float.BYTES, 4096), DataType.FLOAT32);
            case "heap" -> CommBuffer.of(new float[Math.toIntExact(count)]);
            case "allocated" -> comm.allocate(DataType.FLOAT32, count, Device.CPU);
            case "cuda" -> comm.allocate(DataType.FLOAT32, count, Device.cuda(0));
            default -> throw new IllegalArgumentException("unknown memory kind: " + memory);
        };
    }

    private static CommBuffer wrappedAnew(CommBuffer buffer) {
        return CommBuffer.of(buffer.segment(), buffer.type());
    }

    /** Seconds per call on the slowest rank. */
    private double batch(CommBuffer send, CommBuffer recv, long calls) {
        comm.barrier();
        long start = System.nanoTime();
        for (long i = 0; i < calls; i++) {
            if (rewriting) send.segment().fill((byte) (0x3f + (i & 1)));
            if (!varying) call(send, recv);
            else if (i % 2 == 0) call(wrappedAnew(send), wrappedAnew(recv));
            else call(wrappedAnew(otherSend), wrappedAnew(otherRecv));
        }
        double[] mine = {(System.nanoTime() - start) / 1e9 / calls};
        double[] all = new double[comm.worldSize()];
        comm.allgather(CommBuffer.of(mine), CommBuffer.of(all));
        return Arrays.stream(all).max().orElseThrow();
    }
}
