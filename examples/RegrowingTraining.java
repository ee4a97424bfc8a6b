import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;
import java.util.Optional;

/**
 * Training that loses a rank and gets it back. Rank 1 dies part of the way through; the others shrink and go on, and take in
 * the replacement as soon as it is there.
 *
 * <pre>scripts/p2pcomm launch -n 4 --replace 1 examples/RegrowingTraining.java</pre>
 *
 * {@code ShrinkingTraining} has a real model; this one only averages, to show the loop.
 */
public class RegrowingTraining {
    static final int STEPS = 300;
    static final int FATAL_STEP = 10;

    P2PComm comm;

    /** All that a newcomer needs: the steps that are done, and the model's one weight. */
    double[] state = new double[2];

    RegrowingTraining(P2PComm comm) {
        this.comm = comm;
    }

    public static void main(String[] args) throws InterruptedException {
        // In the replacement, this waits for the others' next grow().
        RegrowingTraining training = new RegrowingTraining(P2PComm.fromEnvironment());
        training.train(training.comm.rank() == 1 && !training.comm.joinedLate());
        try (P2PComm comm = training.comm) {
            System.out.printf(
                    "rank %d of %d%s finished %.0f steps with the weight %.6f%n",
                    comm.rank(),
                    comm.worldSize(),
                    comm.joinedLate() ? ", a newcomer," : "",
                    training.state[0],
                    training.state[1]);
        }
    }

    void train(boolean doomed) throws InterruptedException {
        boolean inStep = false;
        while (!inStep || state[0] < STEPS) {
            try {
                if (!inStep) {
                    catchUp();
                }
                if (doomed && state[0] == FATAL_STEP) {
                    Runtime.getRuntime().halt(1);
                }
                step();
                Optional<P2PComm> larger = state[0] < STEPS ? comm.grow() : Optional.empty();
                larger.ifPresent(this::moveTo);
                inStep = larger.isEmpty();
            } catch (PeerFailedException e) {
                moveTo(comm.shrink());
                inStep = false;
            }
        }
    }

    void step() throws InterruptedException {
        Thread.sleep(30); // Stands for the forward and the backward pass.
        double gradient = comm.allreduce(state[1] - 1, ReduceOp.AVG);
        state = new double[] {state[0] + 1, state[1] - 0.01 * gradient};
    }

    /** A newcomer has no state, and a step that failed on one survivor may have completed on another. */
    void catchUp() {
        long[] progress = comm.allgather((long) state[0]);
        int leader = Arrays.stream(progress)
                .boxed()
                .toList()
                .indexOf(Arrays.stream(progress).max().orElseThrow());
        double[] latest = state.clone();
        comm.broadcast(CommBuffer.of(latest), leader);
        state = latest;
    }

    void moveTo(P2PComm next) {
        comm.close();
        comm = next;
    }
}
