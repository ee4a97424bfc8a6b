package io.p2pcomm;

import java.util.Arrays;

/**
 * The share from every rank and its length, from an allgatherv or alltoallv that found the counts out. Close it when the
 * data has been read. Its host memory then serves later results, so a segment of it must not be used any more.
 */
public final class Gathered implements AutoCloseable {
    private final CommBuffer data;
    private final long[] counts;

    Gathered(CommBuffer data, long[] counts) {
        this.data = data;
        this.counts = counts;
    }

    /** Returns the shares, packed in rank order, on the device of this rank's send buffer. */
    public CommBuffer data() {
        return data;
    }

    /** Returns how many elements each rank gave. */
    public long[] counts() {
        return counts.clone();
    }

    @Override
    public void close() {
        data.close();
    }

    @Override
    public String toString() {
        return data + " in shares of " + Arrays.toString(counts);
    }
}
