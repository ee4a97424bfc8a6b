package io.p2pcomm.internal.engine.call;

import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import org.jspecify.annotations.Nullable;

/**
 * One rank's call of a collective, with its arguments checked. A thread fills in the same one for each of its blocking
 * calls, so those allocate nothing.
 */
public final class Collective extends GroupCall {
    @SuppressWarnings("MutablePublicArray") // It is empty.
    public static final long[] NO_COUNTS = {};

    /** Goes on with a call that has phases, such as learning the sizes and then moving the data. */
    @FunctionalInterface
    public interface Sequel {
        /**
         * Fills in the next phase by {@link #phase}. It runs under the rank's lock, so it runs no caller's code.
         *
         * @return false if it cannot yet, to be asked again
         */
        boolean next(Collective call);
    }

    /** An id, since the thread itself would keep its task, and all that refers to, for as long as a request is kept. */
    private final long creator = Thread.currentThread().threadId();

    private @Nullable Scalars scalars;

    private Operation operation = Operation.BARRIER;
    private long count;
    private long wholeCount;
    private int root;

    private @Nullable ReduceOp reduceOp;

    private boolean inPlace;
    private long[] sendCounts = NO_COUNTS;
    private long[] recvCounts = NO_COUNTS;

    private @Nullable Sequel sequel;

    private @Nullable Runnable undo;

    /** The parts of the signature that a phase may differ in. */
    private DataType signedType = DataType.INT8;

    private int signedRoot;
    private Operation signedOperation = Operation.BARRIER;

    /** Fills in a call of one phase, from the arguments of {@link Issuer#issue}. */
    public Collective fill(
            Verb verb,
            Operation operation,
            long count,
            long[] counts,
            int root,
            @Nullable Buffer send,
            @Nullable Buffer recv,
            @Nullable ReduceOp op,
            boolean inPlace) {
        DataType type = typeOf(send, recv);
        // Of the uneven calls, only a reduction has a count: its longest block's.
        long block = counts.length == 0 ? count : 0;
        for (int member = 0; op != null && member < counts.length; member++) {
            block = Math.max(block, counts[member]);
        }
        sign(verb, operation, type, count, root).phase(operation, type, block, root, send, recv);
        if (counts.length > 0) {
            exchanging(operation.deals() ? counts : NO_COUNTS, counts);
        }
        this.reduceOp = op;
        this.inPlace = inPlace;
        return this;
    }

    /** A call with no buffers counts as one of bytes. */
    public static DataType typeOf(@Nullable Buffer send, @Nullable Buffer recv) {
        return send != null ? send.type() : recv != null ? recv.type() : DataType.INT8;
    }

    /** Sets what ranks compare, which holds for all phases; {@code operation} is the one whose algorithm may be forced. */
    public Collective sign(Verb verb, Operation operation, DataType type, long count, int root) {
        // Reference stores cost a collector barrier, and most calls repeat the last one's arguments.
        if (this.verb != verb || signedOperation != operation || signedType != type) {
            this.verb = verb;
            this.signedOperation = operation;
            this.signedType = type;
        }
        this.signedCount = count;
        this.signedRoot = root;
        return this;
    }

    /** Sets the work to do, and clears the optional arguments. See {@link Shape} for {@code count}. */
    public Collective phase(
            Operation operation, DataType type, long count, int root, @Nullable Buffer send, @Nullable Buffer recv) {
        if (this.operation != operation || this.type != type || recvCounts.length > 0) {
            this.operation = operation;
            this.type = type;
            this.sendCounts = NO_COUNTS;
            this.recvCounts = NO_COUNTS;
        }
        this.count = count;
        this.wholeCount = count;
        this.root = root;
        this.send = send;
        this.recv = recv;
        this.initial = null;
        this.reduceOp = null;
        this.inPlace = false;
        this.sequel = null;
        return this;
    }

    /** Returns the same operation on other buffers, whose messages peers take for this call's. */
    public Collective standIn(long count, @Nullable Buffer send, @Nullable Buffer recv) {
        Collective other = new Collective().phase(operation, type, count, root, send, recv);
        other.reduceOp = reduceOp;
        other.sequence = sequence;
        other.signature = signature;
        other.signedCount = signedCount;
        return other;
    }

    /** See {@link Shape#wholeCount}. */
    public Collective pieceOf(long wholeCount) {
        this.wholeCount = wholeCount;
        return this;
    }

    /** Makes this a call that is ordered on a stream, which then stands in for its buffers' own. */
    public Collective onStream() {
        verb = verb.onStream();
        ordering = Ordering.STREAM_AWAITED;
        return this;
    }

    /** Leaves a call {@link #onStream} to that stream's flags. */
    public void followFlags() {
        ordering = Ordering.STREAM_FLAGS;
    }

    public Collective reducing(ReduceOp op) {
        reduceOp = op;
        return this;
    }

    public Collective inPlace(boolean inPlace) {
        this.inPlace = inPlace;
        return this;
    }

    public Collective startingFrom(@Nullable Buffer initial) {
        this.initial = initial;
        return this;
    }

    /** The arrays must stay as they are until the call ends. */
    public Collective exchanging(long[] sendCounts, long[] recvCounts) {
        this.sendCounts = sendCounts;
        this.recvCounts = recvCounts;
        return this;
    }

    public Collective holding(Buffer buffer) {
        held = buffer;
        return this;
    }

    public Collective then(Sequel sequel) {
        this.sequel = sequel;
        return this;
    }

    /** Sets what frees the memory that a phase allocated for the caller, who never gets it if the call fails. */
    public void onFailure(Runnable undo) {
        this.undo = undo;
    }

    /** Gives the call its place in the group's order, and its signature. See {@link Signatures#pack}. */
    public void stamp(long sequence, int forcedAlgorithm, int operator) {
        this.sequence = sequence;
        this.signature = Signatures.pack(verb, forcedAlgorithm, signedType, signedRoot, operator);
    }

    /** Whether this thread made it. Needs no lock. */
    public boolean belongsToThisThread() {
        return creator == Thread.currentThread().threadId();
    }

    /** For the thread that made it. */
    public Scalars scalars() {
        if (scalars == null) {
            scalars = new Scalars();
        }
        return scalars;
    }

    public Operation operation() {
        return operation;
    }

    public Operation signedOperation() {
        return signedOperation;
    }

    public long count() {
        return count;
    }

    public long wholeCount() {
        return wholeCount;
    }

    public int root() {
        return root;
    }

    public @Nullable ReduceOp reduceOp() {
        return reduceOp;
    }

    public boolean isInPlace() {
        return inPlace;
    }

    public long[] sendCounts() {
        return sendCounts;
    }

    public long[] recvCounts() {
        return recvCounts;
    }

    public @Nullable Sequel sequel() {
        return sequel;
    }

    @Override
    public void releaseArguments(boolean failed) {
        if (failed && undo != null) {
            undo.run();
        }
        undo = null;
        held = null;
        send = null;
        recv = null;
        initial = null;
        reduceOp = null;
        sequel = null;
    }

    @Override
    long bytes() {
        return Math.max(
                send == null ? 0 : send.memory().bytes(),
                recv == null ? 0 : recv.memory().bytes());
    }

    @Override
    public String title() {
        return verb.label + " #" + sequence;
    }
}
