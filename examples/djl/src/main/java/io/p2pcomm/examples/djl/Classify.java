package io.p2pcomm.examples.djl;

import ai.djl.MalformedModelException;
import ai.djl.Model;
import ai.djl.inference.Predictor;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.training.dataset.Batch;
import ai.djl.translate.NoopTranslator;
import ai.djl.translate.TranslateException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Locale;

/**
 * Loads the model that {@link FashionMnistTraining} has exported, with plain DJL and no ranks, and tests it.
 *
 * <pre>java -cp examples/djl/target/fashion-mnist.jar io.p2pcomm.examples.djl.Classify DATA OUTPUT</pre>
 */
public final class Classify {
    private Classify() {}

    public static void main(String[] args) throws IOException, MalformedModelException, TranslateException {
        if (args.length != 2) {
            System.err.println("usage: Classify DATA OUTPUT");
            System.exit(2);
        }
        Engines.start();
        Images test = Images.read(Path.of(args[0]), "t10k");
        try (Model model = Model.newInstance(Network.NAME)) {
            model.setBlock(Network.create());
            model.load(Path.of(args[1]));
            long right = 0;
            try (Predictor<NDList, NDList> predictor = model.newPredictor(new NoopTranslator())) {
                for (Batch batch : test.getData(model.getNDManager())) {
                    try (batch) {
                        NDArray guesses =
                                predictor.predict(batch.getData()).head().argMax(1);
                        right += guesses.eq(batch.getLabels().head())
                                .countNonzero()
                                .getLong();
                    }
                }
            }
            System.out.printf(Locale.ROOT, "test accuracy %.2f%%%n", 100.0 * right / test.size());
        }
    }
}
