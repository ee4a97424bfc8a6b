package io.p2pcomm.djl;

import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.nn.Parameter;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Takes the steps of one replica, within one communicator and for one set of trained parameters. The weights change only once
 * all gradients have come, so a step that fails leaves them as they were; unless they are sharded, and have to travel too.
 */
final class Stepper implements AutoCloseable {
    /** Keeps a zero norm from being divided by, as in PyTorch. */
    private static final double NORM_GUARD = 1e-6;

    final P2PComm comm;

    /** The indexes of the parameters that are not frozen. */
    final BitSet trained;

    /** Null if the trainer's own optimiser does the update. */
    final @Nullable RuleState state;

    /** False while the state and the weights do not belong together, as after a sharded step that failed half way. */
    boolean intact = true;

    private final Replica replica;
    private final Settings settings;
    private final List<Bucket> buckets;
    private final GradientExchange exchange;

    /** The state begins as zeroes. It covers the parameters that are trained now, and the {@code stateful} ones. */
    Stepper(P2PComm comm, Replica replica, Settings settings, BitSet stateful) {
        Shard shard = settings.sharded() ? new Shard(comm.rank(), comm.worldSize()) : Shard.WHOLE;
        this.comm = comm;
        this.replica = replica;
        this.settings = settings;
        this.trained = replica.trained();
        this.buckets = Bucket.group(replica.distinctTrained(), settings.bucketBytes());
        BitSet resting = (BitSet) stateful.clone();
        resting.andNot(replica.indexesOf(Set.copyOf(replica.distinctTrained())::contains));
        List<Bucket> covered = new ArrayList<>(buckets);
        covered.addAll(Bucket.group(replica.at(resting), settings.bucketBytes()));
        this.state = settings.rule() == null ? null : new RuleState(settings.rule(), replica, covered, shard);
        this.exchange = new GradientExchange(comm, buckets, shard, settings.bfloat16());
    }

    /** Returns the indexes of the parameters that the state covers. */
    BitSet stateful() {
        return state == null ? new BitSet() : replica.indexesOf(state.parameters()::contains);
    }

    Snapshot snapshot() {
        return new Snapshot(replica.progress, replica.trained(), stateful());
    }

    /** Returns a stepper with the same state for the parameters that are trained now. A collective. */
    Stepper refrozen() {
        Stepper next = new Stepper(comm, replica, settings, stateful());
        try {
            if (state != null && next.state != null) {
                RuleState fresh = next.state;
                state.forEachSlot(replica.at(stateful()), slot -> {
                    state.assemble(comm, slot);
                    fresh.take(slot);
                });
            }
            return next;
        } catch (RuntimeException | Error thrown) {
            next.close();
            throw thrown;
        }
    }

    /** Steps by all ranks' work, which has so many examples together. A collective. */
    void step(Accumulation work, long examples) {
        work.divideBy(examples);
        work.statistics.average(comm, (double) work.figures().examples() / examples);
        try (NDManager scope = replica.newScope()) {
            if (state == null) {
                stepByTrainer(work, exchange.sum(scope));
            } else {
                float rate = agreedRate(state.rule);
                stepByRule(state, rate, exchange.sum(scope), scope);
            }
        }
    }

    private void stepByTrainer(Accumulation work, List<HostTensors> gradients) {
        gradients.forEach(HostTensors::store);
        List<Parameter> parameters = replica.distinctTrained();
        if (settings.clips()) {
            double[] squares = {0};
            work.forEachGradient(
                    parameters,
                    gradient -> squares[0] += gradient.toType(DataType.FLOAT64, true)
                            .square()
                            .sum()
                            .getDouble());
            double scale = clipping(comm.broadcast(squares[0], 0));
            if (scale != 1) {
                work.forEachGradient(parameters, gradient -> gradient.muli(scale));
            }
        }
        replica.trainer.step();
    }

    /**
     * DJL's optimisers give a parameter that has missed steps the number of this step or of the last, by where it comes in a
     * hash table, and that differs between processes. So all take rank 0's weights. A collective, after a step has been counted.
     */
    void evenOutLateParameters() {
        if (state == null && replica.progress.refrozen) {
            replica.forEachWeights(replica.distinctTrained(), weights -> comm.broadcast(weights, 0));
        }
    }

    /**
     * Returns rank 0's rate. A newcomer's own is not compared, as its tracker may go by listeners that have missed the past.
     */
    private float agreedRate(StepRule rule) {
        long step = replica.progress.steps + 1;
        float[] all = new float[2 * comm.worldSize()];
        comm.allgather(
                CommBuffer.of(new float[] {rule.schedule.rateAt(step), comm.joinedLate() ? 1 : 0}), CommBuffer.of(all));
        for (int rank = 1; rank < comm.worldSize(); rank++) {
            if (all[2 * rank + 1] == 0 && Float.compare(all[2 * rank], all[0]) != 0) {
                throw new MismatchException("rank 0 has the learning rate " + all[0] + " for step " + step
                        + ", but rank " + rank + " has " + all[2 * rank] + "; give all ranks the same schedule");
            }
        }
        if (!Float.isFinite(all[0])) {
            throw new IllegalArgumentException("the learning rate of step " + step + " is " + all[0]);
        }
        return all[0];
    }

    private void stepByRule(RuleState own, float rate, List<HostTensors> gradients, NDManager scope) {
        double scale = settings.clips() ? clipping(sumOfSquares(own, gradients)) : 1;
        StepRule.Step step = own.rule.step(replica.progress.steps + 1, rate, (float) scale);
        List<HostTensors> weights = new ArrayList<>();
        intact = false;
        InFlight.during(comm, started -> {
            for (int i = 0; i < buckets.size(); i++) {
                Bucket bucket = buckets.get(i);
                weights.add(HostTensors.weights(bucket.parameters(), scope));
                for (int j = 0; j < bucket.parameters().size(); j++) {
                    own.step(
                            bucket.parameters().get(j),
                            weights.get(i).part(j),
                            gradients.get(i).part(j),
                            step);
                }
                gradients.get(i).store();
                if (own.shard.parts() > 1) {
                    CommBuffer all = weights.get(i).buffer();
                    started.add(comm.allgathervAsync(own.shard.of(bucket, all), all, own.shard.allCounts(bucket)));
                    InFlight.awaitLastUnlessOverlapping(comm, started);
                }
            }
        });
        weights.forEach(HostTensors::store);
        intact = true;
    }

    private double sumOfSquares(RuleState own, List<HostTensors> gradients) {
        double squares = 0;
        for (int i = 0; i < buckets.size(); i++) {
            List<Parameter> parameters = buckets.get(i).parameters();
            for (int j = 0; j < parameters.size(); j++) {
                squares += own.sumOfSquares(parameters.get(j), gradients.get(i).part(j));
            }
        }
        return own.shard.parts() > 1 ? comm.allreduce(squares, ReduceOp.SUM) : squares;
    }

    /** What makes the gradient no longer than the limit. */
    private double clipping(double sumOfSquares) {
        return Math.min(1, settings.maxNorm() / (Math.sqrt(sumOfSquares) + NORM_GUARD));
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
