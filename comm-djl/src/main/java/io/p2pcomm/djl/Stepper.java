package io.p2pcomm.djl;

import ai.djl.ndarray.NDManager;
import ai.djl.nn.Parameter;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Takes the steps of one replica within one communicator. The weights change only once all gradients have come, so a step that
 * fails leaves them as they were; unless they are sharded, and have to travel too.
 */
final class Stepper implements AutoCloseable {
    /** Keeps a zero norm from being divided by, as in PyTorch. */
    private static final double NORM_GUARD = 1e-6;

    private final P2PComm comm;
    private final Replica replica;
    private final GradientExchange exchange;
    private final double maxNorm;

    /** Null if the trainer's own optimiser does the update. */
    final @Nullable RuleState state;

    /** False while the state and the weights do not belong together, as after a sharded step that failed half way. */
    boolean intact = true;

    Stepper(P2PComm comm, Replica replica, @Nullable StepRule rule, boolean sharded, boolean bfloat16, double maxNorm) {
        Shard shard = sharded ? new Shard(comm.rank(), comm.worldSize()) : Shard.WHOLE;
        this.comm = comm;
        this.replica = replica;
        this.maxNorm = maxNorm;
        this.exchange = new GradientExchange(comm, replica.buckets, shard, bfloat16);
        this.state = rule == null ? null : new RuleState(rule, replica.buckets, shard);
    }

    /** The gradients are sums over this rank's examples. Returns false, having changed nothing, if no rank had any. */
    boolean step(long ownExamples) {
        long examples = comm.allreduce(ownExamples, ReduceOp.SUM);
        if (examples == 0) {
            return false;
        }
        try (NDManager scope = replica.newScope()) {
            averageStatistics((double) ownExamples / examples, scope);
            List<HostTensors> gradients = exchange.sum(scope);
            if (state == null) {
                stepByTrainer(gradients, examples);
            } else {
                stepByRule(state, gradients, examples, scope);
            }
        }
        replica.steps++;
        replica.examplesDone += examples;
        return true;
    }

    private void averageStatistics(double share, NDManager scope) {
        List<Parameter> statistics = replica.statistics();
        if (statistics.isEmpty() || comm.worldSize() == 1) {
            return;
        }
        HostTensors tensors = HostTensors.weights(statistics, scope);
        double[] values = new double[Math.toIntExact(tensors.buffer().count())];
        CommBuffer weighted = CommBuffer.of(values);
        tensors.buffer().convertTo(weighted);
        Arrays.setAll(values, i -> values[i] * share);
        comm.allreduce(weighted, weighted, ReduceOp.SUM);
        weighted.convertTo(tensors.buffer());
        tensors.store();
    }

    private void stepByTrainer(List<HostTensors> gradients, long examples) {
        gradients.forEach(HostTensors::store);
        double[] squares = {0};
        if (maxNorm < Double.POSITIVE_INFINITY) {
            replica.forEachGradient(
                    gradient -> squares[0] += gradient.toType(ai.djl.ndarray.types.DataType.FLOAT64, true)
                            .square()
                            .sum()
                            .getDouble());
        }
        double scale = scale(squares[0], examples);
        replica.forEachGradient(gradient -> gradient.muli(scale));
        replica.trainer.step();
    }

    private void stepByRule(RuleState own, List<HostTensors> gradients, long examples, NDManager scope) {
        double squares = 0;
        if (maxNorm < Double.POSITIVE_INFINITY) {
            for (int i = 0; i < gradients.size(); i++) {
                squares += own.sumOfSquares(i, gradients.get(i).buffer());
            }
            squares = own.shard.parts() > 1 ? comm.allreduce(squares, ReduceOp.SUM) : squares;
        }
        float scale = (float) scale(squares, examples);
        float rate = own.rule.rateAt(replica.steps + 1);
        List<HostTensors> weights = new ArrayList<>();
        intact = false;
        InFlight.during(comm, started -> {
            for (int i = 0; i < gradients.size(); i++) {
                Bucket bucket = replica.buckets.get(i);
                weights.add(HostTensors.weights(bucket.parameters(), scope));
                CommBuffer all = weights.get(i).buffer();
                own.step(i, all, gradients.get(i).buffer(), scale, rate);
                gradients.get(i).store();
                if (own.shard.parts() > 1) {
                    started.add(comm.allgathervAsync(own.shard.of(bucket, all), all, own.shard.allCounts(bucket)));
                    InFlight.awaitLastUnlessOverlapping(comm, started);
                }
            }
        });
        weights.forEach(HostTensors::store);
        intact = true;
    }

    /** What makes the summed gradient the mean one, and no longer than the limit. */
    private double scale(double sumOfSquares, long examples) {
        return Math.min(1, maxNorm / (Math.sqrt(sumOfSquares) / examples + NORM_GUARD)) / examples;
    }

    @Override
    public void close() {
        try (exchange) {
            if (state != null) {
                state.close();
            }
        }
    }
}
