package io.p2pcomm.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.training.Trainer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds out whether a trainer's loss is the mean over a batch or the sum, which DJL does not say. A loss that gives a number
 * for each example is summed by the backward pass. A sum doubles when the examples are given twice over, and a mean does not.
 */
final class LossReduction {
    /** Allows for the rounding of 16-bit types. */
    private static final double TOLERANCE = 0.05;

    private static final int EXAMPLES_TRIED = 4;

    private final Trainer trainer;
    private @Nullable Boolean sums;

    LossReduction(Trainer trainer) {
        this.trainer = trainer;
    }

    /** Is false until a batch has shown otherwise. */
    boolean sums() {
        return Boolean.TRUE.equals(sums);
    }

    /** Settles the question, unless the loss of this batch's first examples is zero or not finite, which fits both answers. */
    void examine(NDList labels, NDList predictions, int examples) {
        if (sums != null) {
            return;
        } else if (Stream.concat(labels.stream(), predictions.stream())
                .anyMatch(tensor -> tensor.isScalar() || tensor.size(0) != examples)) {
            // There is no telling where the examples are, so the usual mean is taken on trust.
            sums = false;
            return;
        }
        try (NDManager scope = trainer.getManager().newSubManager()) {
            double once = lossOf(copies(labels, 1, scope), copies(predictions, 1, scope));
            if (once != 0 && Double.isFinite(once)) {
                double twice = lossOf(copies(labels, 2, scope), copies(predictions, 2, scope));
                sums = Math.abs(twice / once - 2) < TOLERANCE;
            }
        } catch (RuntimeException _) {
            // The loss takes only whole batches. If it cannot take those either, that shows next.
            sums = false;
        }
    }

    private double lossOf(NDList labels, NDList predictions) {
        NDArray loss = trainer.getLoss().evaluate(labels, predictions);
        return loss.toType(DataType.FLOAT64, true).sum().getDouble();
    }

    private static NDList copies(NDList tensors, int times, NDManager scope) {
        NDList copies = new NDList();
        for (NDArray tensor : tensors) {
            NDArray detached = tensor.stopGradient();
            detached.attach(scope);
            NDArray some = detached.get(":{}", Math.min(EXAMPLES_TRIED, tensor.size(0)));
            NDArray copy = times == 1 ? some : some.concat(some);
            copy.setName(tensor.getName());
            copies.add(copy);
        }
        return copies;
    }
}
