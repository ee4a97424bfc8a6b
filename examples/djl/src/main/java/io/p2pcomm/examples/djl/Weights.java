package io.p2pcomm.examples.djl;

import ai.djl.nn.Parameter;
import ai.djl.training.Trainer;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;

/** Reads and compares models' parameters. */
final class Weights {
    private Weights() {}

    /** Returns a copy of all, end to end. */
    static float[] of(Trainer trainer) {
        List<Parameter> parameters =
                trainer.getModel().getBlock().getParameters().values();
        FloatBuffer all = FloatBuffer.allocate(Math.toIntExact(
                parameters.stream().mapToLong(each -> each.getArray().size()).sum()));
        parameters.forEach(each -> all.put(each.getArray().toFloatArray()));
        return all.array();
    }

    /** Throws unless this rank has the bits of rank 0. A collective. */
    static void requireIdentical(P2PComm comm, Trainer trainer) {
        float[] first = of(trainer);
        comm.broadcast(CommBuffer.of(first), 0);
        if (!Arrays.equals(first, of(trainer))) {
            throw new IllegalStateException("the weights of rank " + comm.rank() + " differ from those of rank 0");
        }
    }
}
