package io.p2pcomm.djl;

import ai.djl.MalformedModelException;
import ai.djl.Model;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.nn.AbstractBlock;
import ai.djl.nn.Activation;
import ai.djl.nn.Block;
import ai.djl.nn.Blocks;
import ai.djl.nn.Parameter;
import ai.djl.nn.SequentialBlock;
import ai.djl.nn.convolutional.Conv1d;
import ai.djl.nn.core.Linear;
import ai.djl.nn.norm.BatchNorm;
import ai.djl.nn.norm.Dropout;
import ai.djl.nn.norm.LayerNorm;
import ai.djl.nn.transformer.ScaledDotProductAttentionBlock;
import ai.djl.training.ParameterStore;
import ai.djl.util.PairList;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.function.Consumer;

/** The tests' models. Each takes rows of 6 features, and gives 3 scores. */
enum Net {
    /** Has a parameter that many batches do not reach. The checkpoint of version 1 is of this one. */
    BRANCHING(model ->
            set(model, new RareBranch(model.getNDManager()), linear(17), Activation.tanhBlock(), linear(Toy.CLASSES))),
    CONVOLUTIONAL(model -> set(model, convolution(), Activation.tanhBlock(), flatten(), linear(Toy.CLASSES))),
    /** Attention, around which one block is used twice. */
    SHARING(model -> {
        Block twice = linear(Toy.FEATURES);
        set(
                model,
                twice,
                reshape(3, 2),
                linear(4),
                ScaledDotProductAttentionBlock.builder()
                        .setEmbeddingSize(4)
                        .setHeadCount(2)
                        .optAttentionProbsDropoutProb(0)
                        .build(),
                LayerNorm.builder().axis(2).build(),
                flatten(),
                linear(Toy.FEATURES),
                twice,
                linear(Toy.CLASSES));
    }),
    SCRIPTED_TIED(model -> load(model, "tied")),
    SCRIPTED_FIXED_STATISTICS(model -> load(model, "fixed-statistics")),
    SCRIPTED_RUNNING_STATISTICS(model -> load(model, "running-statistics")),
    NORMALISED(model -> set(model, linear(5), BatchNorm.builder().build(), linear(Toy.CLASSES))),
    /** Has all that goes by a rank's own share. */
    NOISY(model -> set(
            model,
            convolution(),
            BatchNorm.builder().build(),
            Activation.tanhBlock(),
            flatten(),
            Dropout.builder().optRate(0.3f).build(),
            linear(Toy.CLASSES)));

    static final Path RESOURCES = Path.of("src/test/resources");

    @SuppressWarnings("ImmutableEnumChecker") // The lambdas hold nothing.
    final Consumer<Model> definition;

    Net(Consumer<Model> definition) {
        this.definition = definition;
    }

    static Block linear(int units) {
        return Linear.builder().setUnits(units).build();
    }

    static void set(Model model, Block... layers) {
        model.setBlock(new SequentialBlock().addAll(layers));
    }

    private static Block convolution() {
        return new SequentialBlock()
                .add(reshape(1, Toy.FEATURES))
                .add(Conv1d.builder()
                        .setKernelShape(new Shape(3))
                        .setFilters(4)
                        .optBias(false)
                        .build());
    }

    private static Block reshape(int rows, int columns) {
        return new SequentialBlock().addSingleton(batch -> batch.reshape(-1, rows, columns));
    }

    private static Block flatten() {
        return Blocks.batchFlattenBlock();
    }

    private static void load(Model model, String name) {
        try {
            model.load(RESOURCES.resolve(name + ".pt"), null, Map.of("trainParam", "true"));
        } catch (IOException | MalformedModelException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Changes only the few examples whose last feature is large, so that many batches give it no gradient. Its weights have gaps. */
    private static final class RareBranch extends AbstractBlock {
        private final Parameter mixing;

        RareBranch(NDManager manager) {
            NDArray transposed = manager.randomNormal(new Shape(Toy.FEATURES, Toy.FEATURES))
                    .transpose()
                    .stopGradient();
            mixing = addParameter(Parameter.builder()
                    .setName("mixing")
                    .setType(Parameter.Type.WEIGHT)
                    .optArray(transposed)
                    .build());
        }

        @Override
        protected NDList forwardInternal(
                ParameterStore store, NDList inputs, boolean training, PairList<String, Object> options) {
            NDArray rows = inputs.singletonOrThrow();
            NDArray rare = rows.get(":, -1:").gt(1.5).toType(DataType.FLOAT32, false);
            return rare.sum().getFloat() == 0
                    ? inputs
                    : new NDList(rows.add(rows.matMul(store.getValue(mixing, rows.getDevice(), training))
                            .mul(rare)));
        }

        @Override
        public Shape[] getOutputShapes(Shape[] inputShapes) {
            return inputShapes;
        }
    }
}
