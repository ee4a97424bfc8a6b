package io.p2pcomm.djl;

import ai.djl.ndarray.NDManager;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.dataset.Sampler;
import ai.djl.translate.TranslateException;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** This rank's shares of the batches of one pass over a data set. */
final class Pass implements AutoCloseable {
    final RandomAccessDataset dataset;
    final DistributedSampler sampler;

    private final NDManager scope;
    private final Iterator<Batch> batches;
    private volatile boolean ended;

    Pass(Replica replica, RandomAccessDataset dataset, DistributedSampler sampler)
            throws IOException, TranslateException {
        this.dataset = dataset;
        this.sampler = sampler;
        this.scope = replica.newScope();
        Sampler dealing = new Sampler() {
            @Override
            public Iterator<List<Long>> sample(RandomAccessDataset data) {
                return sampler.deal(data, () -> ended);
            }

            @Override
            public int getBatchSize() {
                return sampler.getBatchSize();
            }
        };
        try {
            this.batches = dataset.getData(
                            scope, dealing, replica.trainer.getExecutorService().orElse(null))
                    .iterator();
        } catch (IOException | TranslateException | RuntimeException e) {
            scope.close();
            throw e;
        }
    }

    /** Returns null if this rank has no share of the next batch, or there is none. */
    @Nullable
    Batch next() {
        return batches.hasNext() ? batches.next() : null;
    }

    /** Batches that an executor is fetching ahead are waited for, as they are made in the scope. */
    @Override
    public void close() {
        ended = true;
        try (scope) {
            while (batches.hasNext()) {
                batches.next().close();
            }
        } catch (IllegalStateException _) {
            // A batch that nobody wants could not be loaded.
        }
    }
}
