package io.p2pcomm.djl;

import io.p2pcomm.CommBuffer;
import java.util.stream.IntStream;

/** Which of several even parts of every bucket a rank updates. Without sharding it is the only one. */
record Shard(int index, int parts) {
    static final Shard WHOLE = new Shard(0, 1);

    long start(Bucket bucket) {
        return bucket.count() * index / parts;
    }

    long count(Bucket bucket) {
        return bucket.count() * (index + 1) / parts - start(bucket);
    }

    /** This part of a buffer that holds a whole bucket. */
    CommBuffer of(Bucket bucket, CommBuffer whole) {
        return whole.slice(start(bucket), count(bucket));
    }

    long[] allCounts(Bucket bucket) {
        return IntStream.range(0, parts)
                .mapToLong(part -> new Shard(part, parts).count(bucket))
                .toArray();
    }
}
