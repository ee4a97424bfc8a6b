package io.p2pcomm.djl;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import ai.djl.nn.Parameter;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** What a {@link StepRule} keeps for one shard of the weights, and the stepping of that shard. It begins as zeroes. */
final class RuleState implements AutoCloseable {
    /** In floats. The blocks of a step stay in the nearest cache, so it passes over memory once. */
    private static final int BLOCK = 1024;

    /** The elements of one parameter that lie in this shard, which may be none, and each slot of their state. */
    private record Piece(long start, long count, List<MemorySegment> slots, float decay) {
        MemorySegment of(MemorySegment whole) {
            return whole.asSlice(start * Float.BYTES, count * Float.BYTES);
        }
    }

    final StepRule rule;
    final Shard shard;

    private final Arena arena = Arena.ofShared();
    private final Map<Parameter, Piece> pieces = new LinkedHashMap<>();
    private final float[] weightBlock = new float[BLOCK];
    private final float[] gradientBlock = new float[BLOCK];
    private final float[][] stateBlocks;

    RuleState(StepRule rule, Replica replica, List<Bucket> buckets, Shard shard) {
        if (buckets.stream().anyMatch(bucket -> bucket.type() != DataType.FLOAT32)) {
            throw new IllegalArgumentException(
                    "a StepRule trains float32 weights only; use the trainer's optimiser for other types");
        }
        this.rule = rule;
        this.shard = shard;
        this.stateBlocks = new float[rule.slots()][BLOCK];
        for (Bucket bucket : buckets) {
            long first = shard.start(bucket);
            for (Parameter parameter : bucket.parameters()) {
                long size = parameter.getArray().size();
                long start = Math.clamp(first, 0, size);
                long count = Math.clamp(first + shard.count(bucket), 0, size) - start;
                List<MemorySegment> slots = Stream.generate(() -> arena.allocate(count * Float.BYTES, 64))
                        .limit(rule.slots())
                        .toList();
                pieces.put(
                        parameter, new Piece(start, count, slots, rule.decayOf(replica.nameOf(parameter), parameter)));
                first -= size;
            }
        }
    }

    Set<Parameter> parameters() {
        return pieces.keySet();
    }

    long bytes() {
        return pieces.values().stream().mapToLong(Piece::count).sum() * rule.slots() * Float.BYTES;
    }

    /** Steps this shard of a parameter, and clears all of its gradient. */
    void step(Parameter parameter, MemorySegment allWeights, MemorySegment allGradients, StepRule.Step step) {
        Piece piece = pieceOf(parameter);
        MemorySegment weights = piece.of(allWeights);
        MemorySegment gradients = piece.of(allGradients);
        for (long done = 0; done < piece.count; done += BLOCK) {
            int length = (int) Math.min(BLOCK, piece.count - done);
            long at = done * Float.BYTES;
            MemorySegment.copy(weights, JAVA_FLOAT, at, weightBlock, 0, length);
            MemorySegment.copy(gradients, JAVA_FLOAT, at, gradientBlock, 0, length);
            for (int slot = 0; slot < stateBlocks.length; slot++) {
                MemorySegment.copy(piece.slots.get(slot), JAVA_FLOAT, at, stateBlocks[slot], 0, length);
            }
            rule.apply(weightBlock, gradientBlock, stateBlocks, length, step, piece.decay);
            MemorySegment.copy(weightBlock, 0, weights, JAVA_FLOAT, at, length);
            for (int slot = 0; slot < stateBlocks.length; slot++) {
                MemorySegment.copy(stateBlocks[slot], 0, piece.slots.get(slot), JAVA_FLOAT, at, length);
            }
            gradients.asSlice(at, (long) length * Float.BYTES).fill((byte) 0);
        }
        allGradients.asSlice(0, piece.start * Float.BYTES).fill((byte) 0);
        allGradients.asSlice((piece.start + piece.count) * Float.BYTES).fill((byte) 0);
    }

    /** Of this shard of a parameter. */
    double sumOfSquares(Parameter parameter, MemorySegment allGradients) {
        Piece piece = pieceOf(parameter);
        MemorySegment gradients = piece.of(allGradients);
        double sum = 0;
        for (long done = 0; done < piece.count; done += BLOCK) {
            int length = (int) Math.min(BLOCK, piece.count - done);
            MemorySegment.copy(gradients, JAVA_FLOAT, done * Float.BYTES, gradientBlock, 0, length);
            for (int i = 0; i < length; i++) {
                sum += (double) gradientBlock[i] * gradientBlock[i];
            }
        }
        return sum;
    }

    /** One slot of the state of a whole parameter, in memory that lasts as long as the call that is given it. */
    record Slot(Parameter parameter, int index, MemorySegment whole) {
        CommBuffer buffer() {
            return CommBuffer.of(whole, DataType.FLOAT32);
        }
    }

    /** Gives an action room for each slot of each of these parameters in turn, filled with zeroes. */
    void forEachSlot(Collection<Parameter> parameters, Consumer<Slot> action) {
        for (Parameter parameter : parameters) {
            for (int index = 0; index < rule.slots(); index++) {
                try (Arena room = Arena.ofConfined()) {
                    action.accept(new Slot(
                            parameter,
                            index,
                            room.allocate(JAVA_FLOAT, parameter.getArray().size())));
                }
            }
        }
    }

    /** Puts a slot together on every rank, where each has its shard. A collective. */
    void assemble(P2PComm comm, Slot slot) {
        if (shard.parts() == 1) {
            give(slot);
        } else {
            assemble(comm, slot, true);
        }
    }

    /**
     * Puts a slot together on every rank, from the shards of some. A collective.
     *
     * @param contributes whether this rank's shard is one of those that make up the whole
     */
    void assemble(P2PComm comm, Slot slot, boolean contributes) {
        if (contributes) {
            give(slot);
        }
        CommBuffer bits = CommBuffer.of(slot.whole, DataType.INT32);
        comm.allreduce(bits, bits, ReduceOp.BIT_OR);
    }

    /** Keeps this shard of a slot. */
    void take(Slot slot) {
        Piece piece = pieceOf(slot.parameter);
        piece.slots.get(slot.index).copyFrom(piece.of(slot.whole));
    }

    private void give(Slot slot) {
        Piece piece = pieceOf(slot.parameter);
        piece.of(slot.whole).copyFrom(piece.slots.get(slot.index));
    }

    private Piece pieceOf(Parameter parameter) {
        return requireNonNull(pieces.get(parameter));
    }

    @Override
    public void close() {
        arena.close();
    }
}
