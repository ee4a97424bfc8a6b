import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Training that outlives a rank. Rank 1 dies part of the way through; the others shrink, divide its rows among
 * themselves, and end with the weights that one process would have found.
 *
 * <pre>scripts/p2pcomm launch -n 4 --keep-going examples/ShrinkingTraining.java</pre>
 *
 * The launcher's exit status still reports the lost rank.
 */
public class ShrinkingTraining {
    static final int FEATURES = 64;
    static final int BATCH = 256;
    static final int STEPS = 60;
    static final int FATAL_STEP = 10;
    static final double LEARNING_RATE = 0.3;

    final double[] weights = new double[FEATURES];
    long stepsDone;

    public static void main(String[] args) {
        ShrinkingTraining model = new ShrinkingTraining();
        String finisher;
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            finisher = model.finish(comm, comm.rank() == 1);
        }

        ShrinkingTraining alone = new ShrinkingTraining();
        while (alone.stepsDone < STEPS) {
            alone.apply(alone.gradientSum(0, 1));
        }
        double difference = IntStream.range(0, FEATURES)
                .mapToDouble(i -> Math.abs(model.weights[i] - alone.weights[i]))
                .max()
                .orElseThrow();
        if (!(difference < 1e-12)) {
            throw new IllegalStateException("a weight differs from one process's by " + difference);
        }
        System.out.printf("%s finished %d steps, within %.1e of one process%n", finisher, STEPS, difference);
    }

    /** Trains to the end, however many ranks are lost on the way, and says who this rank is by then. */
    String finish(P2PComm comm, boolean doomed) {
        try {
            catchUp(comm);
            while (stepsDone < STEPS) {
                if (doomed && stepsDone == FATAL_STEP) {
                    Runtime.getRuntime().halt(1);
                }
                // A failed call leaves rubbish in its receive buffer, so the weights change only after it.
                double[] gradient = gradientSum(comm.rank(), comm.worldSize());
                comm.allreduce(CommBuffer.of(gradient), CommBuffer.of(gradient), ReduceOp.SUM);
                apply(gradient);
            }
            return "rank " + comm.rank() + " of " + comm.worldSize();
        } catch (PeerFailedException e) {
            System.out.println("rank " + comm.rank() + " lost rank " + e.rank() + " after " + stepsDone + " steps");
            try (P2PComm survivors = comm.shrink()) {
                return finish(survivors, false);
            }
        }
    }

    /** A step that failed on one survivor may have completed on another, so all take the state of the furthest. */
    void catchUp(P2PComm comm) {
        long[] progress = comm.allgather(stepsDone);
        long furthest = Arrays.stream(progress).max().orElseThrow();
        int leader = Arrays.stream(progress).boxed().toList().indexOf(furthest);
        double[] latest = weights.clone();
        comm.broadcast(CommBuffer.of(latest), leader);
        System.arraycopy(latest, 0, weights, 0, FEATURES);
        stepsDone = furthest;
    }

    /** A step's batch is the same for any number of ranks. The model is a linear regression on made-up rows. */
    double[] gradientSum(int rank, int ranks) {
        double[] sum = new double[FEATURES];
        for (int row = rank; row < BATCH; row += ranks) {
            double[] features = new SplittableRandom(stepsDone * BATCH + row)
                    .doubles(FEATURES, -1, 1)
                    .toArray();
            double error = 0;
            for (int i = 0; i < FEATURES; i++) {
                error += (weights[i] - Math.cos(i)) * features[i];
            }
            for (int i = 0; i < FEATURES; i++) {
                sum[i] += error * features[i];
            }
        }
        return sum;
    }

    void apply(double[] gradientSum) {
        for (int i = 0; i < FEATURES; i++) {
            weights[i] -= LEARNING_RATE * gradientSum[i] / BATCH;
        }
        stepsDone++;
    }
}
