package io.p2pcomm.djl;

import ai.djl.nn.Parameter;
import ai.djl.training.tracker.Tracker;
import java.util.Objects;
import java.util.function.BiPredicate;

/**
 * An optimiser whose state can be sharded, saved and sent, as that of DJL's own cannot. It computes what DJL's of the same
 * name does, on float32 weights, on the host. The state is kept by the {@link DataParallel} that uses it.
 *
 * <p>The tracker is asked once for each step, in order from step 1, also in a job that resumes or goes back.
 */
public final class StepRule {
    private enum Kind {
        SGD("SGD", 0),
        MOMENTUM("SGD with momentum", 1),
        ADAM("Adam", 2),
        ADAM_W("AdamW", 2);

        final String label;
        final int slots;

        Kind(String label, int slots) {
            this.label = label;
            this.slots = slots;
        }
    }

    /** {@code first} is the momentum, or Adam's beta 1. */
    private record Constants(float first, float second, float epsilon) {
        Constants {
            if (!(first >= 0 && first < 1 && second >= 0 && second < 1)) {
                throw new IllegalArgumentException("a momentum or a beta has to be at least 0 and below 1");
            } else if (!(epsilon > 0)) {
                throw new IllegalArgumentException("epsilon has to be positive");
            }
        }
    }

    /**
     * What is the same for all weights in one step.
     *
     * @param scale what the gradients are multiplied by first
     * @param correctedRate the rate with Adam's correction for its bias
     */
    record Step(float scale, float rate, float correctedRate) {}

    private static final Constants USUAL_ADAM = new Constants(0.9f, 0.999f, 1e-8f);
    private static final float USUAL_ADAM_W_DECAY = 0.01f;

    final Schedule schedule;

    private final Kind kind;
    private final Constants constants;
    private final float weightDecay;
    private final BiPredicate<String, Parameter> exempt;

    private StepRule(
            Kind kind,
            Schedule schedule,
            Constants constants,
            float weightDecay,
            BiPredicate<String, Parameter> exempt) {
        if (!(weightDecay >= 0 && Float.isFinite(weightDecay))) {
            throw new IllegalArgumentException("the weight decay has to be finite, and not negative");
        }
        this.kind = kind;
        this.schedule = schedule;
        this.constants = constants;
        this.weightDecay = weightDecay;
        this.exempt = exempt;
    }

    private static StepRule of(Kind kind, Tracker learningRate, Constants constants) {
        Schedule schedule = new Schedule(Objects.requireNonNull(learningRate, "learningRate"));
        return new StepRule(kind, schedule, constants, kind == Kind.ADAM_W ? USUAL_ADAM_W_DECAY : 0, (_, _) -> false);
    }

    /** Returns stochastic gradient descent. With a momentum of 0 it has no state. */
    public static StepRule sgd(Tracker learningRate, float momentum) {
        return of(momentum == 0 ? Kind.SGD : Kind.MOMENTUM, learningRate, new Constants(momentum, 0, 1));
    }

    /** Returns Adam with betas of 0.9 and 0.999, and an epsilon of 1e-8. */
    public static StepRule adam(Tracker learningRate) {
        return of(Kind.ADAM, learningRate, USUAL_ADAM);
    }

    /** Returns Adam. */
    public static StepRule adam(Tracker learningRate, float beta1, float beta2, float epsilon) {
        return of(Kind.ADAM, learningRate, new Constants(beta1, beta2, epsilon));
    }

    /** Returns AdamW with betas of 0.9 and 0.999, an epsilon of 1e-8, and a weight decay of 0.01. */
    public static StepRule adamW(Tracker learningRate) {
        return of(Kind.ADAM_W, learningRate, USUAL_ADAM);
    }

    /** Returns AdamW with a weight decay of 0.01. */
    public static StepRule adamW(Tracker learningRate, float beta1, float beta2, float epsilon) {
        return of(Kind.ADAM_W, learningRate, new Constants(beta1, beta2, epsilon));
    }

    /**
     * Returns the same rule with this weight decay. AdamW shrinks each weight by the factor times the learning rate. The others
     * add so much of each weight to its gradient.
     */
    public StepRule withWeightDecay(float factor) {
        return new StepRule(kind, schedule, constants, factor, exempt);
    }

    /**
     * Returns the same rule, with no weight decay for the parameters that pass a test or an earlier one.
     *
     * @param parameters is given each parameter with its name in the model's {@code getBlock().getParameters()}
     */
    public StepRule withoutDecayOn(BiPredicate<String, Parameter> parameters) {
        return new StepRule(kind, schedule, constants, weightDecay, exempt.or(parameters));
    }

    /** Returns its name, which checkpoints store. */
    @Override
    public String toString() {
        return kind.label;
    }

    /** The text by which ranks compare their rules. */
    String describe() {
        return switch (kind) {
            case SGD -> kind.label;
            case MOMENTUM -> kind.label + " " + constants.first;
            case ADAM, ADAM_W ->
                kind.label + " with betas " + constants.first + " and " + constants.second + ", and epsilon "
                        + constants.epsilon;
        };
    }

    /** How many numbers it keeps for each weight. */
    int slots() {
        return kind.slots;
    }

    float decayOf(String name, Parameter parameter) {
        return exempt.test(name, parameter) ? 0 : weightDecay;
    }

    /** Steps count from 1. StrictMath gives every host the same bits. */
    Step step(long number, float rate, float scale) {
        double correction = slots() < 2
                ? 1
                : Math.sqrt(1 - StrictMath.pow(constants.second, (double) number))
                        / (1 - StrictMath.pow(constants.first, (double) number));
        return new Step(scale, rate, (float) (rate * correction));
    }

    /** Updates a block of weights and its state. */
    void apply(float[] weights, float[] gradients, float[][] state, int length, Step step, float decay) {
        switch (kind) {
            case SGD -> descend(weights, gradients, length, step, decay);
            case MOMENTUM -> descendWithMomentum(weights, gradients, state[0], length, step, decay);
            case ADAM -> adapt(weights, gradients, state[0], state[1], length, step, decay, 1);
            case ADAM_W -> adapt(weights, gradients, state[0], state[1], length, step, 0, 1 - step.rate * decay);
        }
    }

    private static void descend(float[] weights, float[] gradients, int length, Step step, float decay) {
        float rate = step.rate;
        float scale = step.scale;
        for (int i = 0; i < length; i++) {
            weights[i] -= rate * (scale * gradients[i] + decay * weights[i]);
        }
    }

    private void descendWithMomentum(
            float[] weights, float[] gradients, float[] velocity, int length, Step step, float decay) {
        float rate = step.rate;
        float scale = step.scale;
        float momentum = constants.first;
        for (int i = 0; i < length; i++) {
            velocity[i] = momentum * velocity[i] + rate * (scale * gradients[i] + decay * weights[i]);
        }
        for (int i = 0; i < length; i++) {
            weights[i] -= velocity[i];
        }
    }

    /** In short loops, which the JIT compiler makes vector code of. {@code kept} is what AdamW's decay leaves of a weight. */
    private void adapt(
            float[] weights,
            float[] gradients,
            float[] mean,
            float[] variance,
            int length,
            Step step,
            float decay,
            float kept) {
        float rate = step.correctedRate;
        float scale = step.scale;
        float first = constants.first;
        float second = constants.second;
        float epsilon = constants.epsilon;
        for (int i = 0; i < length; i++) {
            gradients[i] = scale * gradients[i] + decay * weights[i];
        }
        for (int i = 0; i < length; i++) {
            mean[i] = first * mean[i] + (1 - first) * gradients[i];
        }
        for (int i = 0; i < length; i++) {
            variance[i] = second * variance[i] + (1 - second) * gradients[i] * gradients[i];
        }
        for (int i = 0; i < length; i++) {
            weights[i] = kept * weights[i] - rate * mean[i] / ((float) Math.sqrt(variance[i]) + epsilon);
        }
    }
}
