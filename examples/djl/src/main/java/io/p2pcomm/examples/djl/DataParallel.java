package io.p2pcomm.examples.djl;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.nn.Parameter;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import ai.djl.training.listener.TrainingListenerAdapter;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Makes each rank's {@link Trainer} one replica of a data-parallel job. Add it to the training configuration's
 * listeners, and call {@link #start} once the trainer is initialised. DJL then calls it between the backward pass and
 * the step. Every rank has to train on the same number of batches, of the same size. Not thread-safe.
 */
public final class DataParallel extends TrainingListenerAdapter implements AutoCloseable {
    private final P2PComm comm;
    private final long bucketBytes;
    private List<Bucket> gradientBuckets = List.of();
    private long communicationNanos;

    /** Parameters travel together up to {@code bucketBytes}; a larger one travels alone. */
    public DataParallel(P2PComm comm, long bucketBytes) {
        this.comm = comm;
        this.bucketBytes = bucketBytes;
    }

    /** Gives every rank the weights of rank 0. Call it again after freezing or unfreezing a parameter. */
    public void start(Trainer trainer) {
        Device device = trainer.getModel().getNDManager().getDevice();
        if (!List.of(trainer.getDevices()).equals(List.of(device))) {
            throw new IllegalArgumentException("a rank trains on its model's device alone, " + device + ", not on "
                    + List.of(trainer.getDevices()));
        }
        broadcastWeights(trainer);
        List<Parameter> trained =
                parameters(trainer).stream().filter(Parameter::requiresGradient).toList();
        createGradients(trainer, trained);
        close();
        gradientBuckets = Bucket.group(comm, trained, bucketBytes);
    }

    /** Copies every parameter from rank 0, those without a gradient too, such as batch normalisation's statistics. */
    public void broadcastWeights(Trainer trainer) {
        List<Bucket> buckets = Bucket.group(comm, parameters(trainer), bucketBytes);
        try (NDManager scope = trainer.getManager().newSubManager()) {
            // PyTorch lets a trained tensor be overwritten only through a view that tracks no gradient.
            UnaryOperator<NDArray> weights = NDArray::stopGradient;
            for (Bucket bucket : buckets) {
                bucket.pack(weights, scope);
                comm.broadcast(bucket.buffer(), 0);
                bucket.unpack(weights, scope);
            }
        } finally {
            buckets.forEach(Bucket::close);
        }
    }

    /** Replaces each gradient by its average over the ranks. Only a loop that does not use EasyTrain calls it. */
    public void averageGradients(Trainer trainer) {
        if (gradientBuckets.isEmpty()) {
            throw new IllegalStateException("there are no gradients to average; call start(trainer) before training");
        }
        if (comm.worldSize() == 1) {
            return;
        }
        long begin = System.nanoTime();
        try (NDManager scope = trainer.getManager().newSubManager()) {
            List<Request<?>> requests = new ArrayList<>();
            for (Bucket bucket : gradientBuckets) {
                bucket.pack(NDArray::getGradient, scope);
                requests.add(comm.allreduceAsync(bucket.buffer(), bucket.buffer(), ReduceOp.AVG));
            }
            for (int i = 0; i < requests.size(); i++) {
                requests.get(i).await();
                gradientBuckets.get(i).unpack(NDArray::getGradient, scope);
            }
        }
        communicationNanos += System.nanoTime() - begin;
    }

    @Override
    public void onTrainingBatch(Trainer trainer, BatchData batch) {
        averageGradients(trainer);
    }

    /** Returns the time spent averaging so far, with the copies and the waiting for slower ranks. */
    public Duration communicationTime() {
        return Duration.ofNanos(communicationNanos);
    }

    /** Frees the buckets, and leaves the communicator open. */
    @Override
    public void close() {
        gradientBuckets.forEach(Bucket::close);
        gradientBuckets = List.of();
    }

    /** The block's order is the same in every process; the parameters' ids are not. */
    private static List<Parameter> parameters(Trainer trainer) {
        return trainer.getModel().getBlock().getParameters().values();
    }

    /**
     * Until a backward pass has reached a parameter, its gradient is a temporary array of zeros. A rank whose batch
     * skips that parameter would write the average there, lose it, and drift away from the others.
     */
    private static void createGradients(Trainer trainer, List<Parameter> trained) {
        try (NDManager scope = trainer.getManager().newSubManager();
                GradientCollector collector = trainer.newGradientCollector()) {
            for (Parameter parameter : trained) {
                NDArray zeros = parameter.getArray().mul(0);
                zeros.attach(scope);
                collector.backward(zeros);
            }
        }
    }
}
