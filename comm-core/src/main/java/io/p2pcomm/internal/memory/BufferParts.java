package io.p2pcomm.internal.memory;

import java.util.Arrays;
import java.util.List;

/** The buffers that hold a concatenation's elements, in order. None is empty or a concatenation. Immutable. */
final class BufferParts {
    final Buffer[] buffers;

    /** The index of each buffer's first element. */
    private final long[] starts;

    BufferParts(List<Buffer> parts) {
        buffers = parts.toArray(new Buffer[0]);
        starts = new long[buffers.length];
        for (int i = 1; i < buffers.length; i++) {
            starts[i] = starts[i - 1] + buffers[i - 1].count();
        }
    }

    /** Returns only what holds these elements, so that a call on a slice neither visits nor needs any other part. */
    BufferParts slice(long offset, long length) {
        if (length == 0) {
            return new BufferParts(List.of());
        }
        int first = indexOf(offset);
        int last = indexOf(offset + length - 1);
        Buffer[] covered = Arrays.copyOfRange(buffers, first, last + 1);
        covered[last - first] = covered[last - first].slice(0, offset + length - starts[last]);
        long skipped = offset - starts[first];
        covered[0] = covered[0].slice(skipped, covered[0].count() - skipped);
        return new BufferParts(Arrays.asList(covered));
    }

    private int indexOf(long element) {
        int found = Arrays.binarySearch(starts, element);
        return found >= 0 ? found : -found - 2;
    }
}
