package io.p2pcomm.internal.launcher;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;

/**
 * The name that a launcher gives one process, which stays the same however its job shrinks and grows.
 *
 * @param rank the number that it was started as
 * @param nonce a random number, which tells it from its replacement and from the processes of other jobs
 */
public record LaunchedRank(int rank, long nonce) {
    /** Stands for a process that has no channel to a launcher. */
    public static final LaunchedRank NONE = new LaunchedRank(-1, 0);

    public void write(DataOutput out) throws IOException {
        out.writeInt(rank);
        out.writeLong(nonce);
    }

    public static LaunchedRank read(DataInput in) throws IOException {
        return new LaunchedRank(in.readInt(), in.readLong());
    }
}
