package io.p2pcomm.djl;

import ai.djl.ndarray.NDList;
import ai.djl.training.evaluator.Evaluator;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A trainer's loss and evaluators, summed over some examples, so that those of several batches and ranks can be added.
 * DJL's own accumulators hold means over one process's batches. Immutable.
 */
final class Figures {
    private static final String ACCUMULATOR = "p2pcomm";

    /** One for each evaluator, and last the number of examples. */
    private final double[] sums;

    Figures(double[] sums) {
        this.sums = sums;
    }

    static Figures none(List<Evaluator> evaluators) {
        return new Figures(new double[evaluators.size() + 1]);
    }

    static Figures of(Replica replica, NDList labels, NDList predictions, int examples) {
        List<Evaluator> evaluators = replica.evaluators;
        replica.loss.examine(labels, predictions, examples);
        double[] sums = new double[evaluators.size() + 1];
        for (int i = 0; i < evaluators.size(); i++) {
            Evaluator evaluator = evaluators.get(i);
            evaluator.addAccumulator(ACCUMULATOR);
            evaluator.updateAccumulator(ACCUMULATOR, labels, predictions);
            boolean summed = replica.loss.sums() && evaluator.equals(replica.trainer.getLoss());
            sums[i] = (double) evaluator.getAccumulator(ACCUMULATOR) * (summed ? 1 : examples);
        }
        sums[evaluators.size()] = examples;
        return new Figures(sums);
    }

    Figures plus(Figures other) {
        double[] both = new double[sums.length];
        Arrays.setAll(both, i -> sums[i] + other.sums[i]);
        return new Figures(both);
    }

    /** A collective. */
    Figures overAllRanks(P2PComm comm) {
        double[] all = new double[sums.length];
        comm.allreduce(CommBuffer.of(sums), CommBuffer.of(all), ReduceOp.SUM);
        return new Figures(all);
    }

    double[] sums() {
        return sums.clone();
    }

    long examples() {
        return (long) sums[sums.length - 1];
    }

    /** NaN if there were no examples, as in DJL. */
    double mean(int evaluator) {
        return sums[evaluator] / sums[sums.length - 1];
    }

    Map<String, Double> meansByName(List<Evaluator> evaluators) {
        Map<String, Double> means = new LinkedHashMap<>();
        for (int i = 0; i < evaluators.size(); i++) {
            means.put(evaluators.get(i).getName(), mean(i));
        }
        return Collections.unmodifiableMap(means);
    }
}
