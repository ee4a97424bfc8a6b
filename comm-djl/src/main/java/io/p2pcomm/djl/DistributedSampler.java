package io.p2pcomm.djl;

import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.dataset.Sampler;
import io.p2pcomm.P2PComm;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import java.util.Random;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Gives a rank its share of each of the job's batches. The batches are the same for any number of ranks, and an epoch has every
 * example once: none is dropped or repeated, so ranks' last shares may differ in size, or be missing. Not thread-safe.
 */
public final class DistributedSampler implements Sampler {
    private final int rank;
    private final int ranks;
    private final int batchSize;
    private final OptionalLong seed;
    private BooleanSupplier ended = () -> false;
    private int epoch;
    private long skipped;

    private DistributedSampler(P2PComm comm, int batchSize, OptionalLong seed) {
        if (batchSize < 1) {
            throw new IllegalArgumentException("a batch needs at least one example, not " + batchSize);
        }
        this.rank = comm.rank();
        this.ranks = comm.worldSize();
        this.batchSize = batchSize;
        this.seed = seed;
    }

    /** Returns a sampler that shuffles anew for each epoch. The batch size is that of all ranks together. */
    public static DistributedSampler shuffled(P2PComm comm, int batchSize, long seed) {
        return new DistributedSampler(comm, batchSize, OptionalLong.of(seed));
    }

    /** Returns a sampler that keeps the data set's order. The batch size is that of all ranks together. */
    public static DistributedSampler inOrder(P2PComm comm, int batchSize) {
        return new DistributedSampler(comm, batchSize, OptionalLong.empty());
    }

    /** Has the next pass go on within an epoch, after so many of its examples. Each later pass is the next whole epoch. */
    public DistributedSampler resumeAt(int epoch, long examplesDone) {
        if (epoch < 0 || examplesDone < 0) {
            throw new IllegalArgumentException("there is no place at example " + examplesDone + " of epoch " + epoch);
        }
        this.epoch = epoch;
        this.skipped = examplesDone;
        return this;
    }

    /** Has passes end early once something holds. */
    DistributedSampler until(BooleanSupplier holds) {
        ended = holds;
        return this;
    }

    @Override
    public Iterator<List<Long>> sample(RandomAccessDataset dataset) {
        if (dataset.size() >= Integer.MAX_VALUE) {
            throw new IllegalArgumentException(
                    "cannot sample from " + dataset.size() + " examples; the limit is 2^31 - 2");
        }
        int[] order = order((int) dataset.size());
        long first = skipped;
        epoch++;
        skipped = 0;
        return LongStream.iterate(
                        first, start -> start < order.length && !ended.getAsBoolean(), start -> start + batchSize)
                .mapToObj(start -> share(order, (int) start))
                .filter(share -> !share.isEmpty())
                .iterator();
    }

    /** Returns the most examples that this rank gets of a batch. */
    @Override
    public int getBatchSize() {
        return Math.ceilDiv(batchSize, ranks);
    }

    /** {@link Random} is used since its numbers are the same on every Java. Its first ones are alike for seeds that are. */
    private int[] order(int size) {
        int[] order = IntStream.range(0, size).toArray();
        if (seed.isPresent()) {
            Random random =
                    new Random(((new Random(seed.getAsLong()).nextLong() + epoch) * 0x9E3779B97F4A7C15L) >>> 16);
            for (int i = size - 1; i > 0; i--) {
                int other = random.nextInt(i + 1);
                int moved = order[other];
                order[other] = order[i];
                order[i] = moved;
            }
        }
        return order;
    }

    /** The lowest ranks take what is left over, so a rank that has no share of one batch has none of a later one. */
    private List<Long> share(int[] order, int start) {
        int size = Math.min(batchSize, order.length - start);
        int from = start + rank * (size / ranks) + Math.min(rank, size % ranks);
        int count = size / ranks + (rank < size % ranks ? 1 : 0);
        return Arrays.stream(order, from, from + count).asLongStream().boxed().toList();
    }
}
