package io.p2pcomm.internal.bootstrap.config;

import java.util.List;
import java.util.StringJoiner;

/** The limit on ranks, and how messages list them. */
public final class Ranks {
    public static final int LARGEST_WORLD = 1024;

    /**
     * Stands for a local rank of 0 from torchrun, which with {@code --virtual-local-rank} gives that to all ranks. Only the
     * other ranks on the host show which it is.
     */
    public static final int ZERO_OR_VIRTUAL = -2;

    private Ranks() {}

    public static void checkWorldSize(int worldSize) {
        if (worldSize < 1 || worldSize > LARGEST_WORLD) {
            throw new IllegalArgumentException(
                    "a world of " + worldSize + " ranks is not supported: it must have from 1 to " + LARGEST_WORLD);
        }
    }

    public static void check(int rank, int worldSize) {
        checkWorldSize(worldSize);
        if (rank < 0 || rank >= worldSize) {
            throw new IllegalArgumentException("rank " + rank + " is not in a world of " + worldSize
                    + ", whose ranks are 0 to " + (worldSize - 1));
        }
    }

    /** Returns "rank 3" or "ranks 1, 2, 4-9", for ascending ranks. */
    public static String list(List<Integer> ranks) {
        StringJoiner text = new StringJoiner(", ", ranks.size() == 1 ? "rank " : "ranks ", "");
        for (int first = 0, last; first < ranks.size(); first = last + 1) {
            last = first;
            while (last + 1 < ranks.size() && ranks.get(last + 1) == ranks.get(last) + 1) {
                last++;
            }
            if (last - first < 3) {
                ranks.subList(first, last + 1).forEach(rank -> text.add(rank.toString()));
            } else {
                text.add(ranks.get(first) + "-" + ranks.get(last));
            }
        }
        return text.toString();
    }
}
