package io.p2pcomm.examples.djl;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.Gathered;
import io.p2pcomm.P2PComm;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * Trains a classifier on Fashion-MNIST, with each batch divided among the ranks.
 *
 * <pre>scripts/p2pcomm launch -n 2 examples/djl/target/fashion-mnist.jar FOLDER [EPOCHS]</pre>
 */
public final class FashionMnistTraining {
    static final long BUCKET_BYTES = 256 << 10;
    private static final int BATCH = 120;
    private static final int STEPS_PER_REPORT = 100;

    private final P2PComm comm;
    private final Images images;
    private final int rankBatch;

    FashionMnistTraining(P2PComm comm, Images images) {
        this.comm = comm;
        this.images = images;
        this.rankBatch = Math.ceilDiv(BATCH, comm.worldSize());
    }

    public static void main(String[] args) {
        if (args.length < 1 || args.length > 2 || (args.length == 2 && !args[1].matches("[1-9][0-9]{0,3}"))) {
            System.err.println("usage: fashion-mnist.jar FOLDER [EPOCHS, from 1 to 9999]");
            System.exit(2);
        }
        Path folder = Path.of(args[0]);
        int epochs = args.length == 2 ? Integer.parseInt(args[1]) : 3;
        Images training = new Images(folder, "train");
        Images test = new Images(folder, "t10k");
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            Engines.start(comm);
            new FashionMnistTraining(comm, training).run(epochs, test);
        }
    }

    private void run(int epochs, Images test) {
        try (DataParallel parallel = new DataParallel(comm, BUCKET_BYTES);
                Learner learner = new Learner(comm.rank(), epochs * stepsPerEpoch(), parallel)) {
            parallel.start(learner.trainer());
            for (int epoch = 1; epoch <= epochs; epoch++) {
                trainEpoch(epoch, learner, parallel);
            }
            requireIdentical(comm, learner.weights());
            report("all %d ranks have identical weights", comm.worldSize());
            report("test accuracy %.2f%%", 100 * accuracy(learner, test));
        }
    }

    private void trainEpoch(int epoch, Learner learner, DataParallel parallel) {
        List<Integer> order = images.shuffled(epoch);
        Duration before = parallel.communicationTime();
        long begin = System.nanoTime();
        for (int step = 0; step < stepsPerEpoch(); step++) {
            learner.step(images, share(batch(order, step)));
            if ((step + 1) % STEPS_PER_REPORT == 0) {
                report("epoch %d, step %d of %d", epoch, step + 1, stepsPerEpoch());
            }
        }
        long nanos = System.nanoTime() - begin;
        double communicating =
                (double) parallel.communicationTime().minus(before).toNanos() / nanos;
        double mean = Arrays.stream(comm.allgather(communicating)).average().orElseThrow();
        report("epoch %d took %.2f s, %.1f%% of it communicating", epoch, nanos / 1e9, 100 * mean);
    }

    /** Images that do not fill a last batch sit this epoch out. */
    int stepsPerEpoch() {
        return images.size() / (rankBatch * comm.worldSize());
    }

    /** Returns all ranks' images for one step. */
    List<Integer> batch(List<Integer> order, int step) {
        int size = rankBatch * comm.worldSize();
        return order.subList(step * size, (step + 1) * size);
    }

    List<Integer> share(List<Integer> all) {
        return all.subList(
                all.size() * comm.rank() / comm.worldSize(), all.size() * (comm.rank() + 1) / comm.worldSize());
    }

    private double accuracy(Learner learner, Images test) {
        long[] mine = learner.predict(
                test, share(IntStream.range(0, test.size()).boxed().toList()));
        try (Gathered gathered = comm.allgatherv(CommBuffer.of(mine))) {
            long[] predictions = gathered.data().segment().toArray(ValueLayout.JAVA_LONG);
            long right = IntStream.range(0, test.size())
                    .filter(i -> predictions[i] == test.label(i))
                    .count();
            return (double) right / test.size();
        }
    }

    /** Throws on every rank unless all have the same bits. */
    static void requireIdentical(P2PComm comm, float[] weights) {
        int count = weights.length;
        float[] all = new float[count * comm.worldSize()];
        comm.allgather(CommBuffer.of(weights), CommBuffer.of(all));
        for (int rank = 1; rank < comm.worldSize(); rank++) {
            if (!Arrays.equals(all, 0, count, all, rank * count, (rank + 1) * count)) {
                throw new IllegalStateException("the weights of rank " + rank + " differ from those of rank 0");
            }
        }
    }

    @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
    private void report(String format, Object... values) {
        if (comm.rank() == 0) {
            System.out.println(String.format(Locale.ROOT, format, values));
        }
    }
}
