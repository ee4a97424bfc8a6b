package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.Device;
import java.util.List;

/**
 * How to join files.
 *
 * @param device where the data is gathered
 * @param chunkBytes how much of the output is in memory at a time
 * @param asBytes whether to join the files as bytes, without looking at what they are
 * @param rules how arrays fit together; the first that matches an array decides
 */
public record JoinOptions(Device device, int chunkBytes, boolean asBytes, List<AxisRule> rules) {
    public static final int CHUNK_BYTES = 8 << 20;
}
