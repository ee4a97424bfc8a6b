import io.p2pcomm.Algorithm;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/**
 * Times every algorithm of the named operations beside the library's own choice, in microseconds for a call. Each has a
 * communicator of its own, and they take turns at each size, so that noise hits them alike.
 */
public class Selection {
    private static final long[] SIZES = {8, 1 << 10, 8 << 10, 64 << 10, 512 << 10, 4 << 20};
    private static final int BATCHES = 5;
    private static final long BATCH_NANOS = 8_000_000;

    public static void main(String[] operations) {
        for (String operation : operations) {
            List<String> names = new ArrayList<>(List.of("(chosen)"));
            List<P2PComm> comms = new ArrayList<>(List.of(P2PComm.fromEnvironment()));
            String prefix = operation.toUpperCase(Locale.ROOT) + "_";
            for (Algorithm algorithm : Algorithm.values()) {
                if (algorithm.name().startsWith(prefix)) {
                    names.add(algorithm.name().substring(prefix.length()).toLowerCase(Locale.ROOT));
                    comms.add(P2PComm.fromEnvironment(CommOptions.builder().algorithm(algorithm).build()));
                }
            }
            sweep(operation, comms);
            double[][] times = sweep(operation, comms);
            if (comms.getFirst().rank() == 0) {
                print(operation + " x" + comms.getFirst().worldSize(), names, times);
            }
            comms.forEach(P2PComm::close);
        }
    }

    private static double[][] sweep(String operation, List<P2PComm> comms) {
        int ranks = comms.getFirst().worldSize();
        double[][] times = new double[comms.size()][operation.equals("barrier") ? 1 : SIZES.length];
        for (int size = 0; size < times[0].length; size++) {
            try (Arena arena = Arena.ofShared()) {
                CommBuffer send = CommBuffer.of(arena.allocate(SIZES[size] * ranks, 4096), DataType.FLOAT32);
                CommBuffer recv = CommBuffer.of(arena.allocate(SIZES[size] * ranks, 4096), DataType.FLOAT32);
                double[][] batches = new double[comms.size()][BATCHES];
                for (int batch = 0; batch < BATCHES; batch++) {
                    for (int i = 0; i < comms.size(); i++) {
                        batches[i][batch] = time(comms.get(i), call(operation, comms.get(i), send, recv));
                    }
                }
                for (int i = 0; i < comms.size(); i++) {
                    Arrays.sort(batches[i]);
                    times[i][size] = batches[i][BATCHES / 2];
                }
            }
        }
        return times;
    }

    private static Runnable call(String operation, P2PComm comm, CommBuffer send, CommBuffer recv) {
        CommBuffer sendShare = send.slice(0, send.count() / comm.worldSize());
        CommBuffer recvShare = recv.slice(0, sendShare.count());
        return switch (operation) {
            case "barrier" -> comm::barrier;
            case "broadcast" -> () -> comm.broadcast(recvShare, 0);
            case "allgather" -> () -> comm.allgather(sendShare, recv);
            case "allreduce" -> () -> comm.allreduce(sendShare, recvShare, ReduceOp.SUM);
            case "reduce_scatter" -> () -> comm.reduceScatter(send, recvShare, ReduceOp.SUM);
            case "alltoall" -> () -> comm.alltoall(send, recv);
            case "prefix_sum" -> () -> comm.prefixSum(sendShare, recvShare, ReduceOp.SUM);
            default -> throw new IllegalArgumentException("no choice of algorithm to time for " + operation);
        };
    }

    private static double time(P2PComm comm, Runnable call) {
        for (long calls = 2; ; calls *= 4) {
            comm.barrier();
            long start = System.nanoTime();
            for (long i = 0; i < calls; i++) {
                call.run();
            }
            long slowest = comm.allreduce(System.nanoTime() - start, ReduceOp.MAX);
            if (slowest >= BATCH_NANOS / 2) {
                return slowest / 1e3 / calls;
            }
        }
    }

    private static void print(String title, List<String> names, double[][] times) {
        System.out.printf("%-28s", title);
        Arrays.stream(SIZES, 0, times[0].length).forEach(size -> System.out.printf("%10d", size));
        for (int i = 0; i < names.size(); i++) {
            System.out.printf("%n  %-26s", names.get(i));
            Arrays.stream(times[i]).forEach(time -> System.out.printf(Locale.ROOT, "%10.1f", time));
        }
        System.out.println();
    }
}
