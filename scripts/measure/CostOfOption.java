import io.p2pcomm.Codec;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Rendezvous;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/**
 * Times what tracing costs an allreduce, or encryption an allgather over TCP, on two communicators that take turns. Traces go to
 * target/trace. Run it by: scripts/p2pcomm launch -n 2 scripts/measure/CostOfOption.java trace|encrypt BYTES...
 */
public class CostOfOption {
    public static void main(String[] args) {
        boolean encrypts = args[0].equals("encrypt");
        CommOptions.Builder options = CommOptions.builder();
        if (encrypts) {
            options.transport(CommOptions.Transport.TCP);
        }
        try (P2PComm without = P2PComm.fromEnvironment(options.build());
                P2PComm with = join(without, encrypts ? options.encrypt(true) : options.trace(Path.of("target/trace")))) {
            for (String bytes : List.of(args).subList(1, args.length)) {
                compare(List.of(without, with), encrypts, Integer.parseInt(bytes) / Float.BYTES);
            }
        }
    }

    private static P2PComm join(P2PComm first, CommOptions.Builder options) {
        return P2PComm.join(
                Rendezvous.using(address -> first.values(Codec.<String>of(String::getBytes, String::new)).allgather(address)),
                first.rank(),
                first.worldSize(),
                options.build());
    }

    /** The first half of the turns warms up. */
    private static void compare(List<P2PComm> both, boolean gathers, int count) {
        int calls = Math.clamp((8 << 20) / count, 1, gathers ? 300 : 2000);
        int turns = count > 1 << 20 ? 12 : 60;
        double[][] micros = new double[2][turns];
        List<CommBuffer> inputs = both.stream().map(comm -> comm.allocate(DataType.FLOAT32, count, Device.CPU)).toList();
        List<CommBuffer> outputs = both.stream().map(comm -> comm.allocate(DataType.FLOAT32, gathers ? 2L * count : count, Device.CPU)).toList();
        for (int turn = 0; turn < 2 * turns; turn++) {
            for (int side = 0; side < 2; side++) {
                P2PComm comm = both.get(side);
                comm.barrier();
                long begin = System.nanoTime();
                for (int call = 0; call < calls; call++) {
                    if (gathers) {
                        comm.allgather(inputs.get(side), outputs.get(side));
                    } else {
                        comm.allreduce(inputs.get(side), outputs.get(side), ReduceOp.SUM);
                    }
                }
                micros[side][turn % turns] = (System.nanoTime() - begin) / 1e3 / calls;
            }
        }
        inputs.forEach(CommBuffer::close);
        outputs.forEach(CommBuffer::close);
        double[] ratios = new double[turns];
        Arrays.setAll(ratios, turn -> micros[1][turn] / micros[0][turn]);
        if (both.getFirst().rank() == 0) {
            System.out.printf("%d B: %.2f us without, %.2f us with, a ratio of %.3f%n", 4L * count, median(micros[0]), median(micros[1]), median(ratios));
        }
    }

    private static double median(double[] values) {
        return Arrays.stream(values).sorted().toArray()[values.length / 2];
    }
}
