package io.p2pcomm.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.nn.Parameter;
import ai.djl.training.GradientCollector;
import ai.djl.training.Trainer;
import io.p2pcomm.CommBuffer;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** One rank's copy of the model, and how far its training has come. */
final class Replica {
    final Trainer trainer;

    /** By name, in the block's order, which is the same in every process. One that blocks share is there once. */
    final Map<String, Parameter> parameters = new LinkedHashMap<>();

    final List<Bucket> buckets;
    long steps;
    int epoch;

    /** Of this epoch, on all ranks together. */
    long examplesDone;

    Replica(Trainer trainer, long bucketBytes) {
        this.trainer = trainer;
        Set<Parameter> seen = new HashSet<>();
        trainer.getModel().getBlock().getParameters().forEach(named -> {
            if (named.getValue().getArray().size() > 0 && seen.add(named.getValue())) {
                parameters.put(named.getKey(), named.getValue());
            }
        });
        this.buckets = Bucket.group(
                parameters.values().stream().filter(Parameter::requiresGradient).toList(), bucketBytes);
        if (buckets.isEmpty()) {
            throw new IllegalArgumentException("the model has no parameter to train");
        }
    }

    NDManager newScope() {
        return trainer.getManager().newSubManager();
    }

    /** A line for each parameter, which ranks and checkpoints compare. */
    String layout() {
        return parameters.entrySet().stream()
                .map(named -> named.getKey() + " " + named.getValue().getArray().getShape() + " "
                        + HostTensors.typeOf(named.getValue())
                        + (named.getValue().requiresGradient() ? "" : " untrained"))
                .collect(Collectors.joining("\n"));
    }

    /** Batch normalisation's. */
    List<Parameter> statistics() {
        return parameters.values().stream()
                .filter(each ->
                        each.getType() == Parameter.Type.RUNNING_MEAN || each.getType() == Parameter.Type.RUNNING_VAR)
                .toList();
    }

    /** Gives each parameter's weights to an action that may change them. */
    void forEachWeights(Consumer<CommBuffer> action) {
        for (Parameter parameter : parameters.values()) {
            try (NDManager scope = newScope()) {
                HostTensors weights = HostTensors.weights(List.of(parameter), scope);
                action.accept(weights.buffer());
                weights.store();
            }
        }
    }

    /**
     * Until a backward pass has reached a parameter, its gradient is a temporary array of zeros. A rank whose batch skips that
     * parameter would write the sum there, lose it, and drift away from the others.
     */
    void createGradients() {
        try (NDManager scope = newScope();
                GradientCollector collector = trainer.newGradientCollector()) {
            for (Bucket bucket : buckets) {
                for (Parameter parameter : bucket.parameters()) {
                    NDArray zeros = parameter.getArray().mul(0);
                    zeros.attach(scope);
                    collector.backward(zeros);
                }
            }
        }
    }

    /** Gives each gradient to an action that may change it. */
    void forEachGradient(Consumer<NDArray> action) {
        try (NDManager scope = newScope()) {
            for (Bucket bucket : buckets) {
                for (Parameter parameter : bucket.parameters()) {
                    NDArray gradient = parameter.getArray().getGradient();
                    gradient.attach(scope);
                    action.accept(gradient);
                }
            }
        }
    }

    /** By assignment, as arithmetic would keep a NaN. */
    void clearGradients() {
        forEachGradient(gradient -> gradient.set(new NDIndex("..."), 0));
    }
}
