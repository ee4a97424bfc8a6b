package io.p2pcomm.djl;

import ai.djl.training.evaluator.Evaluator;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a {@link DataParallel.Builder} was given. The rule is null if the trainer's own optimiser steps. */
record Settings(
        int batchSize,
        long seed,
        boolean dropLast,
        int accumulation,
        long bucketBytes,
        boolean bfloat16,
        double maxNorm,
        @Nullable StepRule rule,
        boolean sharded) {
    boolean clips() {
        return maxNorm < Double.POSITIVE_INFINITY;
    }

    /** Returns all that ranks have to agree on, for {@link Agreement#requireSame}. */
    List<String> describe(Replica replica) {
        List<String> lines = new ArrayList<>(List.of(
                "a batch size of " + batchSize,
                "the seed " + seed,
                "dropLast " + (dropLast ? "on" : "off"),
                accumulation + " batches to a step",
                "buckets of " + bucketBytes + " bytes",
                "bfloat16 " + (bfloat16 ? "on" : "off"),
                clips() ? "clipping at a norm of " + maxNorm : "no clipping",
                rule == null ? "the trainer's optimiser" : (sharded ? "sharded " : "") + rule.describe(),
                "the evaluators "
                        + replica.evaluators.stream().map(Evaluator::getName).toList()));
        replica.parameters.forEach(each -> lines.add("the parameter " + replica.describe(each)
                + (rule == null ? "" : " with a weight decay of " + rule.decayOf(replica.nameOf(each), each))));
        return lines;
    }
}
