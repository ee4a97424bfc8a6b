package io.p2pcomm.internal.reduce;

import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/**
 * Applies operators to host memory, native or in any Java array, at any alignment. Offsets and lengths are in bytes.
 * For one thread at a time; built-in operators allocate nothing.
 */
@SuppressWarnings("EnumOrdinal") // The C library numbers the operators alike.
public final class HostReducer {
    /**
     * A kernel always works on at least this much of its block. A loop that has only ever made a turn or two is compiled
     * without vectors, and stays so when long buffers follow.
     */
    private static final int MIN_KERNEL_BYTES = 256;

    private final Kernel ints = new IntKernel();
    private final Kernel longs = new LongKernel();
    private final Kernel.Floating float16s = new Float16Kernel();
    private final Kernel.Floating bfloat16s = new BFloat16Kernel();
    private final Kernel.Floating floats = new FloatKernel();
    private final Kernel.Floating doubles = new DoubleKernel();

    private final NativeLoops loops;

    /** Uses the C library if it is present: in place where it may, and otherwise on a kernel's blocks. */
    public HostReducer(NativeLoops loops) {
        this.loops = loops;
    }

    /**
     * Sets {@code into}, which may be exactly either operand, to {@code left op right}.
     *
     * @param halvings see {@link Halvings}; only AVG reads them
     */
    public void reduce(
            ReduceOp op,
            int halvings,
            DataType type,
            Memory left,
            long leftOffset,
            Memory right,
            long rightOffset,
            Memory into,
            long intoOffset,
            long bytes) {
        requireWithin(left, leftOffset, bytes, type);
        requireWithin(right, rightOffset, bytes, type);
        requireWithin(into, intoOffset, bytes, type);
        if (bytes == Long.BYTES
                && op instanceof BuiltInOp builtIn
                && OneWord.reduce(builtIn, type, left, leftOffset, right, rightOffset, into, intoOffset)) {
            return;
        }
        if (op instanceof CustomOp custom) {
            combine(
                    custom,
                    type,
                    left.slice(leftOffset, bytes),
                    right.slice(rightOffset, bytes),
                    into.slice(intoOffset, bytes));
            return;
        }
        if (left.isConcatenation() || right.isConcatenation() || into.isConcatenation()) {
            reduceRuns(
                    op,
                    halvings,
                    type,
                    left.slice(leftOffset, bytes),
                    right.slice(rightOffset, bytes),
                    into.slice(intoOffset, bytes));
            return;
        }
        BuiltInOp builtIn = (BuiltInOp) op;
        if (!builtIn.accepts(type)) {
            throw new IllegalArgumentException(op + " is not defined for " + type);
        }
        if (loops.isPresent()) {
            reduceInC(builtIn, halvings, type, left, leftOffset, right, rightOffset, into, intoOffset, bytes);
        } else {
            reduceInJava(builtIn, halvings, type, left, leftOffset, right, rightOffset, into, intoOffset, bytes);
        }
    }

    private void reduceRuns(ReduceOp op, int halvings, DataType type, Memory left, Memory right, Memory into) {
        long done = 0;
        while (done < into.bytes()) {
            long length = Memory.sharedRun(left, done, right, done, into, done, into.bytes() - done);
            reduce(
                    op,
                    halvings,
                    type,
                    left.run(done, length),
                    0,
                    right.run(done, length),
                    0,
                    into.run(done, length),
                    0,
                    length);
            done += length;
        }
    }

    /** A group that lies across the end of a concatenation's part is combined in a copy. */
    private static void combine(CustomOp op, DataType type, Memory left, Memory right, Memory into) {
        int group = op.width() * type.byteSize();
        if (into.bytes() % group != 0) {
            throw new IllegalStateException(into.bytes() + " bytes are not whole groups of the operator " + op);
        }
        long done = 0;
        while (done < into.bytes()) {
            long length = Memory.sharedRun(left, done, right, done, into, done, into.bytes() - done) / group * group;
            if (length > 0) {
                combineRuns(op, type, left.run(done, length), right.run(done, length), into.run(done, length));
            } else {
                Memory result = copyOf(left, done, group);
                combineRuns(op, type, result, copyOf(right, done, group), result);
                Memory.copy(result, 0, into, done, group);
            }
            done += Math.max(length, group);
        }
    }

    private static Memory copyOf(Memory memory, long offset, int bytes) {
        Memory copy = Memory.of(MemorySegment.ofArray(new long[Math.ceilDiv(bytes, Long.BYTES)]))
                .slice(0, bytes);
        Memory.copy(memory, offset, copy, 0, bytes);
        return copy;
    }

    /** An operand may be the caller's send buffer, or memory that other ranks are reading too. */
    private static void combineRuns(CustomOp op, DataType type, Memory left, Memory right, Memory into) {
        long bytes = into.bytes();
        MemorySegment first = left.segment(0, bytes).asReadOnly();
        MemorySegment second = right.segment(0, bytes).asReadOnly();
        MemorySegment result = into.segment(0, bytes);
        try {
            op.combiner().combine(type, first, second, result);
        } catch (Throwable thrown) {
            // Other languages' code may throw a checked exception too.
            throw new CustomOp.Threw(thrown);
        }
    }

    /** Whatever C must not touch, Java copies to or from a kernel's blocks. */
    private void reduceInC(
            BuiltInOp builtIn,
            int halvings,
            DataType type,
            Memory left,
            long leftOffset,
            Memory right,
            long rightOffset,
            Memory into,
            long intoOffset,
            long bytes) {
        boolean copiesLeft = !loops.reaches(left, bytes);
        boolean copiesRight = !loops.reaches(right, bytes);
        boolean copiesResult = !loops.reaches(into, bytes);
        long step = copiesLeft || copiesRight || copiesResult ? Kernel.BLOCK_BYTES : bytes;
        for (long done = 0; done < bytes; done += step) {
            long length = Math.min(bytes - done, step);
            if (copiesLeft) {
                Memory.copy(left, leftOffset + done, longs.left(), 0, length);
            }
            if (copiesRight) {
                Memory.copy(right, rightOffset + done, longs.right(), 0, length);
            }
            loops.reduce(
                    builtIn.ordinal(),
                    halvings,
                    type,
                    copiesLeft ? longs.left() : left,
                    copiesLeft ? 0 : leftOffset + done,
                    copiesRight ? longs.right() : right,
                    copiesRight ? 0 : rightOffset + done,
                    copiesResult ? longs.left() : into,
                    copiesResult ? 0 : intoOffset + done,
                    length);
            if (copiesResult) {
                Memory.copy(longs.left(), 0, into, intoOffset + done, length);
            }
        }
    }

    private void reduceInJava(
            BuiltInOp builtIn,
            int halvings,
            DataType type,
            Memory left,
            long leftOffset,
            Memory right,
            long rightOffset,
            Memory into,
            long intoOffset,
            long bytes) {
        for (long done = 0; done < bytes; done += Kernel.BLOCK_BYTES) {
            Kernel kernel = kernel(builtIn, type);
            int length = (int) Math.min(bytes - done, Kernel.BLOCK_BYTES);
            Memory.copy(left, leftOffset + done, kernel.left(), 0, length);
            Memory.copy(right, rightOffset + done, kernel.right(), 0, length);
            if (builtIn == BuiltInOp.AVG) {
                floating(type).average(padded(length), halvings);
            } else {
                kernel.combine(builtIn, type, padded(length));
            }
            Memory.copy(kernel.left(), 0, into, intoOffset + done, length);
        }
    }

    /** Divides floating-point values in place, as the last step of AVG. */
    public void divide(DataType type, Memory values, long offset, long bytes, float divisor) {
        requireWithin(values, offset, bytes, type);
        Kernel.Floating kernel = floating(type);
        if (loops.reaches(values, bytes)) {
            loops.divide(type, values, offset, bytes, divisor);
            return;
        }
        for (long done = 0; done < bytes; done += Kernel.BLOCK_BYTES) {
            int length = (int) Math.min(bytes - done, Kernel.BLOCK_BYTES);
            Memory.copy(values, offset + done, kernel.left(), 0, length);
            if (loops.isPresent()) {
                loops.divide(type, kernel.left(), 0, length, divisor);
            } else {
                kernel.divide(padded(length), divisor);
            }
            Memory.copy(kernel.left(), 0, values, offset + done, length);
        }
    }

    /** Native memory is reached by raw address, so nothing else would catch a run past its end. */
    private static void requireWithin(Memory memory, long offset, long bytes, DataType type) {
        Objects.checkFromIndexSize(offset, bytes, memory.bytes());
        if ((memory.isDevice() && bytes > 0) || (bytes & (type.byteSize() - 1)) != 0) {
            throw new IllegalArgumentException(bytes + " bytes are not whole " + type + " elements in host memory");
        }
    }

    private static int padded(int bytes) {
        return Math.max(MIN_KERNEL_BYTES, (bytes + Long.BYTES - 1) & -Long.BYTES);
    }

    private Kernel kernel(BuiltInOp op, DataType type) {
        if (type.isFloatingPoint()) {
            return floating(type);
        }
        boolean bitwise = op == BuiltInOp.BIT_AND || op == BuiltInOp.BIT_OR || op == BuiltInOp.BIT_XOR;
        return bitwise || type.byteSize() == Long.BYTES ? longs : ints;
    }

    private Kernel.Floating floating(DataType type) {
        return switch (type) {
            case FLOAT16 -> float16s;
            case BFLOAT16 -> bfloat16s;
            case FLOAT32 -> floats;
            case FLOAT64 -> doubles;
            default -> throw new IllegalArgumentException(type + " is not a floating-point type");
        };
    }
}
