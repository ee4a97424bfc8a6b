package io.p2pcomm.internal.api;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.CustomOp;
import java.time.Duration;
import java.util.BitSet;
import java.util.Collection;
import org.jspecify.annotations.Nullable;

/** The checks of callers' arguments. Each throws {@link IllegalArgumentException} before anything is sent. */
public final class Checks {
    private Checks() {}

    public static Buffer readable(String name, @Nullable CommBuffer buffer) {
        Buffer present = present(name, buffer);
        present.requireOpen(name);
        return present;
    }

    public static Buffer writable(String name, @Nullable CommBuffer buffer) {
        Buffer present = present(name, buffer);
        present.requireWritable(name);
        return present;
    }

    private static Buffer present(String name, @Nullable CommBuffer buffer) {
        if (buffer instanceof Buffer present) {
            return present;
        }
        throw new IllegalArgumentException("the " + name + " buffer is null, but this rank needs one");
    }

    public static int rank(String name, int rank, Members members) {
        if (rank < 0 || rank >= members.size()) {
            throw new IllegalArgumentException(
                    name + " " + rank + " is not a rank: they run from 0 to " + (members.size() - 1));
        }
        return rank;
    }

    public static BitSet ranks(Collection<Integer> ranks, Members members) {
        if (ranks.isEmpty()) {
            throw new IllegalArgumentException("the set of ranks is empty");
        }
        BitSet set = new BitSet();
        for (int rank : ranks) {
            set.set(rank("peer", rank, members));
        }
        return set;
    }

    public static Duration notNegative(Duration timeout) {
        if (timeout.isNegative()) {
            throw new IllegalArgumentException("a timeout must not be negative, but is " + timeout);
        }
        return timeout;
    }

    static void operator(@Nullable ReduceOp op, DataType type) {
        if (op == null || (op instanceof BuiltInOp builtIn && !builtIn.accepts(type))) {
            throw new IllegalArgumentException(op + " is not an operator for " + type);
        }
    }

    /** Refuses a count that would cut one of an operator's groups. */
    static void wholeGroups(ReduceOp op, long count) {
        if (op instanceof CustomOp custom && count % custom.width() != 0) {
            throw new IllegalArgumentException("the operator " + op + " works on groups of " + custom.width()
                    + " elements, and " + count + " is no multiple of that");
        }
    }

    /** Checks that {@code all} holds the counts and {@code share} this rank's, and returns whether that lies in its place there. */
    static boolean unevenShareOf(
            Buffer share, String shareName, @Nullable Buffer all, String allName, long[] counts, Members members) {
        if (all != null) {
            sameType(share, all);
        }
        counts(counts, all, allName, members);
        if (share.count() != counts[members.rank()]) {
            throw new IllegalArgumentException("the " + shareName + " buffer has " + share.count()
                    + " elements, but the count for rank " + members.rank() + " is " + counts[members.rank()]);
        }
        long before = 0;
        for (int rank = 0; rank < members.rank(); rank++) {
            before += counts[rank];
        }
        return all != null && inPlace(share, all, before);
    }

    static void sameType(Buffer one, Buffer other) {
        if (one.type() != other.type()) {
            throw new IllegalArgumentException("the buffers differ in type: " + one.type() + " and " + other.type());
        }
    }

    static void alike(Buffer model, Buffer other, String name) {
        sameType(model, other);
        if (other.count() != model.count()) {
            throw new IllegalArgumentException(
                    "the " + name + " buffer has " + other.count() + " elements, but needs " + model.count());
        }
    }

    /** Checks that {@code all} holds a share for each rank, and returns whether {@code share} is this rank's. */
    static boolean shareOf(Buffer share, Buffer all, String name, Members members) {
        sameType(share, all);
        if (all.count() != share.count() * members.size()) {
            throw new IllegalArgumentException("the " + name + " buffer has " + all.count() + " elements, but needs "
                    + share.count() * members.size() + ": " + share.count() + " for each of " + members.size()
                    + " ranks");
        }
        return inPlace(share, all, share.count() * members.rank());
    }

    /** Returns whether {@code part} lies at element {@code offset} of {@code whole}, the one overlap that is allowed. */
    static boolean inPlace(Buffer part, Buffer whole, long offset) {
        if (part == whole && offset == 0) {
            return part.count() > 0;
        }
        Memory inner = part.memory();
        Memory outer = whole.memory();
        if (!inner.overlaps(outer)) {
            return false;
        }
        if (!inner.liesAt(outer, offset * part.type().byteSize())) {
            throw new IllegalArgumentException(
                    "the send and receive buffers overlap; to work in place, one must begin at element " + offset
                            + " of the other");
        }
        return true;
    }

    static void apart(Buffer input, Buffer output) {
        if (input.memory().overlaps(output.memory())) {
            throw new IllegalArgumentException(
                    "the receive buffer overlaps an input, which this operation does not allow");
        }
    }

    /** A rank that has no buffer for all the counts gives none. */
    static void counts(long[] counts, @Nullable Buffer buffer, String name, Members members) {
        if (counts.length != members.size()) {
            throw new IllegalArgumentException(
                    "there are " + counts.length + " " + name + " counts for " + members.size() + " ranks");
        }
        long total = 0;
        for (int rank = 0; rank < counts.length; rank++) {
            if (counts[rank] < 0
                    || counts[rank] > (buffer == null ? Long.MAX_VALUE / 16 / counts.length : buffer.count())) {
                throw new IllegalArgumentException("the " + name + " count for rank " + rank + " is " + counts[rank]
                        + (buffer == null ? "" : ", and the buffer has " + buffer.count() + " elements"));
            }
            total += counts[rank];
        }
        if (buffer != null && total != buffer.count()) {
            throw new IllegalArgumentException(
                    "the " + name + " buffer has " + buffer.count() + " elements, but the counts add up to " + total);
        }
    }
}
