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
 * example once, so ranks' last shares may differ in size, or be missing. If a whole batch gives each rank two examples or more, a
 * short one goes to fewer ranks rather than leave one with a single example, which batch normalisation cannot train on.
 *
 * <p>Beginning a pass is a collective, in which the ranks compare what they deal from. Not thread-safe.
 */
public final class DistributedSampler implements Sampler {
    private final P2PComm comm;
    private final int rank;
    private final int ranks;
    private final int batchSize;
    private final OptionalLong seed;
    private boolean dropLast;
    private int smallestShare;
    private int epoch;
    private long skipped;

    private DistributedSampler(P2PComm comm, int batchSize, OptionalLong seed) {
        if (batchSize < 1) {
            throw new IllegalArgumentException("a batch needs at least one example, not " + batchSize);
        }
        this.comm = comm;
        this.rank = comm.rank();
        this.ranks = comm.worldSize();
        this.batchSize = batchSize;
        this.seed = seed;
        this.smallestShare = batchSize / ranks >= 2 ? 2 : 1;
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

    /** Leaves out an epoch's last batch if it is short. */
    public DistributedSampler dropLast() {
        dropLast = true;
        return this;
    }

    /** Gives no rank a single example of a batch that has more, even if that leaves ranks idle in every batch. */
    void avoidSingles() {
        smallestShare = 2;
    }

    /**
     * Begins a pass. A collective.
     *
     * @throws io.p2pcomm.MismatchException on every rank, if they differ in the data's size or in their samplers
     */
    @Override
    public Iterator<List<Long>> sample(RandomAccessDataset dataset) {
        if (ranks > 1) {
            Agreement.requireSame(
                    comm,
                    List.of(
                            "a data set of " + dataset.size() + " examples",
                            "a batch size of " + batchSize + (dropLast ? " with dropLast" : ""),
                            seed.isPresent() ? "the seed " + seed.getAsLong() : "no shuffling",
                            "its sampler at example " + skipped + " of epoch " + epoch),
                    "every rank needs the whole data set, and a sampler with the same settings");
        }
        return deal(dataset, () -> false);
    }

    /** Returns how many of an epoch's examples are still to be dealt, after so many. */
    long examplesLeft(long size, long done) {
        long left = Math.max(0, size - done);
        return dropLast ? left - left % batchSize : left;
    }

    /** Begins a pass without a word with the other ranks. It ends early once {@code ended} holds. */
    Iterator<List<Long>> deal(RandomAccessDataset dataset, BooleanSupplier ended) {
        if (dropLast && dataset.size() < batchSize) {
            throw new IllegalArgumentException("dropLast leaves nothing of " + dataset.size()
                    + " examples in batches of " + batchSize + "; use a smaller batch, or keep the last");
        }
        if (dataset.size() >= Integer.MAX_VALUE) {
            throw new IllegalArgumentException(
                    "cannot sample from " + dataset.size() + " examples; the limit is 2^31 - 2");
        }
        int[] order = order((int) dataset.size());
        long first = skipped;
        long end = first + examplesLeft(order.length, first);
        epoch++;
        skipped = 0;
        return LongStream.iterate(first, start -> start < end && !ended.getAsBoolean(), start -> start + batchSize)
                .mapToObj(start -> share(order, (int) start))
                .filter(share -> !share.isEmpty())
                .iterator();
    }

    /** Returns the most examples that this rank gets of a batch. */
    @Override
    public int getBatchSize() {
        int most = Math.ceilDiv(batchSize, takers(batchSize));
        // A short batch of three goes to one rank.
        return dropLast ? most : Math.max(most, Math.min(batchSize, 2 * smallestShare - 1));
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
        int takers = takers(size);
        if (rank >= takers) {
            return List.of();
        }
        int from = start + rank * (size / takers) + Math.min(rank, size % takers);
        int count = size / takers + (rank < size % takers ? 1 : 0);
        return Arrays.stream(order, from, from + count).asLongStream().boxed().toList();
    }

    /** Returns how many ranks share a batch. */
    private int takers(int size) {
        return Math.clamp(size / smallestShare, 1, ranks);
    }
}
