package io.p2pcomm.internal.api;

import static io.p2pcomm.internal.engine.call.Message.MAX_VALUE_BYTES;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Buffer;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Encoded values or a fence's blobs, as one buffer. Short ones are copied through one array. Long ones are sent from and
 * received into arrays of their own, which saves that copy and allows more than 2 GiB in all.
 */
public final class Blobs {
    /** From this mean length on, a copy costs more than making a concatenation. */
    private static final int LONG_BYTES = 32 << 10;

    private final byte[][] blobs;
    private final byte @Nullable [] packed;

    /** Makes room for blobs of these lengths, none of which is over the limit. */
    Blobs(long[] lengths) {
        blobs = new byte[lengths.length][];
        for (int i = 0; i < lengths.length; i++) {
            blobs[i] = new byte[(int) lengths[i]];
        }
        packed = lengths.length == 1 ? null : arrayIfShort(lengths);
    }

    /** The buffer to receive them into. */
    Buffer room() {
        return packed != null ? wrap(packed) : blobs.length == 1 ? wrap(blobs[0]) : concat(Arrays.asList(blobs));
    }

    /** Returns them once the {@linkplain #room room} has been filled. */
    List<byte[]> received() {
        for (int i = 0, at = 0; packed != null && i < blobs.length; at += blobs[i++].length) {
            System.arraycopy(packed, at, blobs[i], 0, blobs[i].length);
        }
        return List.of(blobs);
    }

    /** Wraps one blob, or refuses it as too long. */
    public static Buffer wrap(byte[] blob) {
        return Buffer.wrap(MemorySegment.ofArray(withinLimit(blob)), DataType.INT8);
    }

    /** Returns their lengths, or refuses one as too long. */
    static long[] lengthsOf(List<byte[]> blobs) {
        long[] lengths = new long[blobs.size()];
        Arrays.setAll(lengths, i -> withinLimit(blobs.get(i)).length);
        return lengths;
    }

    /** Returns blobs of these lengths end to end, for sending. */
    static Buffer joined(List<byte[]> blobs, long[] lengths) {
        byte[] all = arrayIfShort(lengths);
        if (all == null) {
            // A codec may give one array for several values, and a concatenation's parts must not overlap.
            Set<byte[]> seen = Collections.newSetFromMap(new IdentityHashMap<>());
            List<byte[]> distinct = new ArrayList<>();
            blobs.forEach(blob -> distinct.add(seen.add(blob) ? blob : blob.clone()));
            return concat(distinct);
        }
        int at = 0;
        for (byte[] blob : blobs) {
            System.arraycopy(blob, 0, all, at, blob.length);
            at += blob.length;
        }
        return wrap(all);
    }

    private static byte[] withinLimit(byte[] blob) {
        if (blob.length > MAX_VALUE_BYTES) {
            throw new IllegalArgumentException(
                    "a value of " + blob.length + " bytes is over the limit of " + MAX_VALUE_BYTES + "; send a buffer");
        }
        return blob;
    }

    private static byte @Nullable [] arrayIfShort(long[] lengths) {
        long total = 0;
        for (long length : lengths) {
            total += length;
        }
        return total < (long) LONG_BYTES * lengths.length ? new byte[(int) total] : null;
    }

    private static Buffer concat(List<byte[]> blobs) {
        return Buffer.concat(blobs.stream().map(Blobs::wrap).toList());
    }
}
