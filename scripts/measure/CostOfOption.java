import static io.p2pcomm.internal.cli.bench.Stopwatch.median;

import io.p2pcomm.Codec;
import io.p2pcomm.CommOptions;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.cli.bench.MemoryKind;
import io.p2pcomm.internal.cli.bench.Setup;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.cli.bench.Trial;
import io.p2pcomm.internal.cli.bench.Workload;
import java.nio.file.Path;
import java.time.Duration;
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

    private static void compare(List<P2PComm> both, boolean gathers, int count) {
        Setup setup = Setup.ofFloats(gathers ? Workload.ALLGATHER : Workload.ALLREDUCE, MemoryKind.ALLOCATED, Device.CPU);
        try (Trial without = new Trial(both.get(0), setup, count);
                Trial with = new Trial(both.get(1), setup, count)) {
            var batches = List.of(Stopwatch.together(both.get(0), without::call), Stopwatch.together(both.get(1), with::call));
            batches.forEach(batch -> Stopwatch.warmUp(batch, Duration.ofSeconds(1)));
            double[][] micros = new Stopwatch(Duration.ofMillis(10), 60).microsByTurn(batches);
            with.check(with::call);
            double[] ratios = new double[micros[0].length];
            Arrays.setAll(ratios, turn -> micros[1][turn] / micros[0][turn]);
            if (both.getFirst().rank() == 0) {
                System.out.printf("%d B: %.2f us without, %.2f us with, a ratio of %.3f%n", 4L * count, median(micros[0]), median(micros[1]), median(ratios));
            }
        }
    }
}
