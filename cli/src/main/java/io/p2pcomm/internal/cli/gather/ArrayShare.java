package io.p2pcomm.internal.cli.gather;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One shard's share of an array.
 *
 * @param offset where the data begins: in the file, or in its member of an archive
 * @param compressed whether that member is compressed
 * @param origin where the share begins along each axis of the whole array, if the shard's metadata says so
 */
record ArrayShare(
        Shard shard,
        StoredArray array,
        long offset,
        boolean compressed,
        @Nullable List<Long> origin) {
    @Override
    public String toString() {
        return array.name().isEmpty() ? shard.toString() : array.label() + " in " + shard;
    }
}
