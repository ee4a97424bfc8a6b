package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.Device;

/**
 * How to join files.
 *
 * @param device where the data is gathered
 * @param chunkBytes how much of the output is in memory at a time
 * @param asBytes whether to join the files as bytes, without looking at what they are
 */
public record JoinOptions(Device device, int chunkBytes, boolean asBytes) {
    public static final int CHUNK_BYTES = 8 << 20;
}
