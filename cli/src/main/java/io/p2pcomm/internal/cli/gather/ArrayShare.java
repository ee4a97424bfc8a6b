package io.p2pcomm.internal.cli.gather;

/**
 * One shard's share of an array.
 *
 * @param offset where the data begins: in the file, or in its member of an archive
 * @param compressed whether that member is compressed
 */
record ArrayShare(Shard shard, StoredArray array, long offset, boolean compressed) {
    @Override
    public String toString() {
        return array.name().isEmpty() ? shard.toString() : array.label() + " in " + shard;
    }
}
