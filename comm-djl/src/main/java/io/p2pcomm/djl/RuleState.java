package io.p2pcomm.djl;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** What a {@link StepRule} keeps for one shard of the weights, and the stepping of that shard. It begins as zeroes. */
final class RuleState implements AutoCloseable {
    /** In floats. The blocks of a step stay in the nearest cache, so it passes over memory once. */
    private static final int BLOCK = 2048;

    final StepRule rule;
    final Shard shard;

    private final List<Bucket> buckets;
    private final Arena arena = Arena.ofShared();

    /** By bucket, and then by slot. */
    private final List<List<CommBuffer>> slots = new ArrayList<>();

    private final CommBuffer zeroes = CommBuffer.of(new float[BLOCK]);

    RuleState(StepRule rule, List<Bucket> buckets, Shard shard) {
        this.rule = rule;
        this.buckets = buckets;
        this.shard = shard;
        for (Bucket bucket : buckets) {
            slots.add(Stream.generate(() ->
                            CommBuffer.of(arena.allocate(shard.count(bucket) * Float.BYTES, 64), DataType.FLOAT32))
                    .limit(rule.slots())
                    .toList());
        }
    }

    long bytes() {
        return buckets.stream().mapToLong(shard::count).sum() * rule.slots() * Float.BYTES;
    }

    /** Steps this shard of a bucket, and clears the gradients of all of it. */
    void step(int index, CommBuffer weights, CommBuffer gradients, float scale, float rate) {
        Bucket bucket = buckets.get(index);
        float[] weightBlock = new float[BLOCK];
        float[] gradientBlock = new float[BLOCK];
        float[][] stateBlocks = new float[rule.slots()][BLOCK];
        long start = shard.start(bucket);
        long count = shard.count(bucket);
        for (long done = 0; done < count; done += BLOCK) {
            int length = (int) Math.min(BLOCK, count - done);
            CommBuffer ownWeights = weights.slice(start + done, length);
            CommBuffer ownGradients = gradients.slice(start + done, length);
            ownWeights.copyTo(prefix(weightBlock, length));
            ownGradients.copyTo(prefix(gradientBlock, length));
            zeroes.slice(0, length).copyTo(ownGradients);
            for (int slot = 0; slot < stateBlocks.length; slot++) {
                slots.get(index).get(slot).slice(done, length).copyTo(prefix(stateBlocks[slot], length));
            }
            rule.apply(weightBlock, gradientBlock, stateBlocks, length, scale, rate);
            prefix(weightBlock, length).copyTo(ownWeights);
            for (int slot = 0; slot < stateBlocks.length; slot++) {
                prefix(stateBlocks[slot], length)
                        .copyTo(slots.get(index).get(slot).slice(done, length));
            }
        }
        clear(gradients.slice(0, start));
        clear(gradients.slice(start + count, bucket.count() - start - count));
    }

    private void clear(CommBuffer floats) {
        for (long done = 0; done < floats.count(); done += BLOCK) {
            long length = Math.min(BLOCK, floats.count() - done);
            zeroes.slice(0, length).copyTo(floats.slice(done, length));
        }
    }

    /** Of this shard of a bucket. */
    double sumOfSquares(int index, CommBuffer gradients) {
        CommBuffer own = shard.of(buckets.get(index), gradients);
        float[] block = new float[BLOCK];
        double sum = 0;
        for (long done = 0; done < own.count(); done += BLOCK) {
            int length = (int) Math.min(BLOCK, own.count() - done);
            own.slice(done, length).copyTo(prefix(block, length));
            for (int i = 0; i < length; i++) {
                sum += (double) block[i] * block[i];
            }
        }
        return sum;
    }

    private static CommBuffer prefix(float[] block, int length) {
        return CommBuffer.of(block).slice(0, length);
    }

    /**
     * Puts a slot of a whole bucket together on every rank. A collective.
     *
     * @param contributes whether this rank's shard is one of those that make up the whole
     */
    void assemble(P2PComm comm, int index, int slot, boolean contributes, MemorySegment whole) {
        whole.fill((byte) 0);
        if (contributes) {
            slots.get(index).get(slot).copyTo(shard.of(buckets.get(index), CommBuffer.of(whole, DataType.FLOAT32)));
        }
        CommBuffer bits = CommBuffer.of(whole, DataType.INT32);
        comm.allreduce(bits, bits, ReduceOp.BIT_OR);
    }

    /** Keeps this shard of a slot of a whole bucket. */
    void take(int index, int slot, MemorySegment whole) {
        shard.of(buckets.get(index), CommBuffer.of(whole, DataType.FLOAT32))
                .copyTo(slots.get(index).get(slot));
    }

    @Override
    public void close() {
        arena.close();
    }
}
