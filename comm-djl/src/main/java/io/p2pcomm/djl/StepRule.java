package io.p2pcomm.djl;

import ai.djl.training.tracker.Tracker;
import java.util.Objects;

/**
 * An optimiser whose state can be sharded, saved and sent, as that of DJL's own cannot. It computes what DJL's of the same
 * name does, on float32 weights, on the host. Immutable: the state is kept by the {@link DataParallel} that uses it.
 */
public final class StepRule {
    private final String name;
    private final Tracker learningRate;

    /** The momentum, or Adam's beta 1. */
    private final float firstDecay;

    private final float secondDecay;
    private final float epsilon;
    private final float weightDecay;

    private StepRule(
            String name, Tracker learningRate, float firstDecay, float secondDecay, float epsilon, float weightDecay) {
        if (!(firstDecay >= 0 && firstDecay < 1 && secondDecay >= 0 && secondDecay < 1)) {
            throw new IllegalArgumentException("a momentum or a beta has to be at least 0 and below 1");
        }
        if (!(epsilon > 0 && weightDecay >= 0)) {
            throw new IllegalArgumentException("epsilon has to be positive, and the weight decay not negative");
        }
        this.name = name;
        this.learningRate = Objects.requireNonNull(learningRate, "learningRate");
        this.firstDecay = firstDecay;
        this.secondDecay = secondDecay;
        this.epsilon = epsilon;
        this.weightDecay = weightDecay;
    }

    /** Returns stochastic gradient descent. With a momentum of 0 it has no state. */
    public static StepRule sgd(Tracker learningRate, float momentum) {
        return new StepRule(momentum == 0 ? "SGD" : "SGD with momentum", learningRate, momentum, 0, 1, 0);
    }

    /** Returns Adam with betas of 0.9 and 0.999, and an epsilon of 1e-8. */
    public static StepRule adam(Tracker learningRate) {
        return adam(learningRate, 0.9f, 0.999f, 1e-8f);
    }

    /** Returns Adam. */
    public static StepRule adam(Tracker learningRate, float beta1, float beta2, float epsilon) {
        return new StepRule("Adam", learningRate, beta1, beta2, epsilon, 0);
    }

    /** Returns the same rule, with so much of each weight added to its gradient. */
    public StepRule withWeightDecay(float factor) {
        return new StepRule(name, learningRate, firstDecay, secondDecay, epsilon, factor);
    }

    /** Returns its name, which checkpoints store and ranks compare. */
    @Override
    public String toString() {
        return name;
    }

    /** How many numbers it keeps for each weight. */
    int slots() {
        return name.equals("Adam") ? 2 : firstDecay == 0 ? 0 : 1;
    }

    /** The learning rate of a step, which count from 1, with Adam's correction for its bias. */
    float rateAt(long step) {
        float rate = learningRate.getNewValue((int) Math.min(step, Integer.MAX_VALUE));
        return slots() < 2
                ? rate
                : (float) (rate
                        * Math.sqrt(1 - Math.pow(secondDecay, (double) step))
                        / (1 - Math.pow(firstDecay, (double) step)));
    }

    /** Updates a block of weights and its state. The gradients are multiplied by {@code scale} first. */
    void apply(float[] weights, float[] gradients, float[][] state, int length, float scale, float rate) {
        switch (slots()) {
            case 0 -> descend(weights, gradients, length, scale, rate);
            case 1 -> descendWithMomentum(weights, gradients, state[0], length, scale, rate);
            default -> adapt(weights, gradients, state[0], state[1], length, scale, rate);
        }
    }

    private void descend(float[] weights, float[] gradients, int length, float scale, float rate) {
        for (int i = 0; i < length; i++) {
            weights[i] -= rate * (scale * gradients[i] + weightDecay * weights[i]);
        }
    }

    private void descendWithMomentum(
            float[] weights, float[] gradients, float[] velocity, int length, float scale, float rate) {
        for (int i = 0; i < length; i++) {
            velocity[i] = firstDecay * velocity[i] + rate * (scale * gradients[i] + weightDecay * weights[i]);
            weights[i] -= velocity[i];
        }
    }

    /** In short loops, which the JIT compiler makes vector code of. */
    private void adapt(
            float[] weights, float[] gradients, float[] mean, float[] variance, int length, float scale, float rate) {
        for (int i = 0; i < length; i++) {
            gradients[i] = scale * gradients[i] + weightDecay * weights[i];
        }
        for (int i = 0; i < length; i++) {
            mean[i] = firstDecay * mean[i] + (1 - firstDecay) * gradients[i];
        }
        for (int i = 0; i < length; i++) {
            variance[i] = secondDecay * variance[i] + (1 - secondDecay) * gradients[i] * gradients[i];
        }
        for (int i = 0; i < length; i++) {
            weights[i] -= rate * mean[i] / ((float) Math.sqrt(variance[i]) + epsilon);
        }
    }
}
