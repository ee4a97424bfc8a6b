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

/** The means of a trainer's loss and evaluators over all ranks' examples. DJL's own are means over one process's batches. */
final class Metrics {
    private static final String KEY = "p2pcomm";

    private final List<Evaluator> evaluators;

    /** One for each evaluator, and last the number of examples. */
    private final double[] sums;

    Metrics(List<Evaluator> evaluators) {
        this.evaluators = evaluators;
        this.sums = new double[evaluators.size() + 1];
    }

    void add(NDList labels, NDList predictions, int examples) {
        for (int i = 0; i < evaluators.size(); i++) {
            Evaluator evaluator = evaluators.get(i);
            evaluator.addAccumulator(KEY);
            evaluator.updateAccumulator(KEY, labels, predictions);
            sums[i] += (double) evaluator.getAccumulator(KEY) * examples;
        }
        sums[evaluators.size()] += examples;
    }

    void clear() {
        Arrays.fill(sums, 0);
    }

    /** Returns the means by name, and begins anew. A collective. */
    Map<String, Double> take(P2PComm comm) {
        double[] all = new double[sums.length];
        comm.allreduce(CommBuffer.of(sums), CommBuffer.of(all), ReduceOp.SUM);
        clear();
        Map<String, Double> means = new LinkedHashMap<>();
        for (int i = 0; i < evaluators.size(); i++) {
            means.put(evaluators.get(i).getName(), all[i] / all[evaluators.size()]);
        }
        return Collections.unmodifiableMap(means);
    }
}
