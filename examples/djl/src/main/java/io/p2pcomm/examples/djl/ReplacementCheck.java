package io.p2pcomm.examples.djl;

import ai.djl.translate.TranslateException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.djl.DataParallel;
import io.p2pcomm.djl.StepRule;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Rank 0 dies in the second epoch and is replaced, and the job still ends with one process's weights. Its loop is the one to copy.
 *
 * <pre>p2pcomm launch -n 3 --replace 1 -cp fashion-mnist.jar io.p2pcomm.examples.djl.ReplacementCheck CHECKPOINT sharded|whole</pre>
 */
public final class ReplacementCheck {
    private static final int RANKS = 3;
    private static final int EPOCHS = 3;

    private ReplacementCheck() {}

    public static void main(String[] args) throws IOException, TranslateException, InterruptedException {
        Path checkpoint = Path.of(args[0]);
        // Before joining, so that the members need not wait for a newcomer's engine.
        Engines.start();
        try (Toy toy = new Toy(0, DataParallelCheck.adam(), false);
                Toy reference = new Toy(0, DataParallelCheck.adam(), false)) {
            P2PComm comm = P2PComm.fromEnvironment();
            DataParallel.Builder settings = DataParallelCheck.builder(comm, toy);
            StepRule rule = DataParallelCheck.ourAdam();
            boolean sharded = args[1].equals("sharded");
            try (DataParallel parallel =
                    (sharded ? settings.shardedOptimizer(rule) : settings.optimizer(rule)).build()) {
                comm = train(comm, parallel, toy, sharded ? checkpoint : null);
                reference.trainAlone(EPOCHS, DataParallelCheck.BATCH, Double.POSITIVE_INFINITY);
                System.out.println("rank " + comm.rank() + " of " + comm.worldSize()
                        + (comm.joinedLate() ? ", a newcomer," : "") + " matches one process to "
                        + (float) toy.requireLike(reference, DataParallelCheck.ROUNDING, args[1]));
            } finally {
                comm.close();
            }
        }
    }

    /** Returns the communicator that it ends with. */
    private static P2PComm train(P2PComm first, DataParallel parallel, Toy toy, @Nullable Path checkpoint)
            throws IOException, TranslateException, InterruptedException {
        P2PComm comm = first;
        boolean doomed = comm.rank() == 0 && !comm.joinedLate();
        boolean moved = false;
        while (parallel.epoch() < EPOCHS) {
            try {
                if (moved) {
                    parallel.moveTo(comm);
                    moved = false;
                }
                if (checkpoint != null && parallel.needsCheckpoint()) {
                    parallel.load(checkpoint);
                }
                P2PComm larger = comm.grow().orElse(null);
                if (larger != null) {
                    comm.close();
                    comm = larger;
                    moved = true;
                    continue;
                }
                // This job is so short that it has to wait for its replacement.
                if (comm.worldSize() < RANKS && parallel.steps() >= 18) {
                    Thread.sleep(50);
                    continue;
                }
                parallel.trainStep(toy.data);
                if (checkpoint != null && parallel.steps() % 4 == 0) {
                    parallel.save(checkpoint);
                }
                if (doomed && parallel.steps() == 14) {
                    Runtime.getRuntime().halt(9);
                }
            } catch (PeerFailedException lost) {
                P2PComm survivors = comm.shrink();
                comm.close();
                comm = survivors;
                moved = true;
            }
        }
        return comm;
    }
}
