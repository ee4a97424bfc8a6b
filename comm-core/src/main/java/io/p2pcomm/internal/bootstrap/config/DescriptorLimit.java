package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommException;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Explains a shortage of file descriptors. On Linux it checks before any is opened; elsewhere it adds advice to the error
 * once they have run out.
 */
public final class DescriptorLimit {
    /** For listeners, the rendezvous, shared memory and the JVM's own use. */
    private static final int SPARE = 16;
    /** A selector, its wake-up and its timer, a listener, and a connection's worth of slack. */
    private static final int FOR_EACH_THREAD_RANK = 5;

    private DescriptorLimit() {}

    /** Checks that there are enough for one connection with each of so many ranks. */
    public static void require(int worldSize) {
        require(worldSize + SPARE, "a job of " + worldSize + " ranks");
    }

    /** Checks that there are enough for the connections that a rank was told to have beyond its first with each peer. */
    public static void requireForSockets(int sockets, int extra) {
        require(extra + SPARE, "P2PCOMM_SOCKETS=" + sockets);
    }

    /** How many a rank that is connected can do without. It keeps enough to join once more, as it does to grow. */
    public static long unneeded(int worldSize) {
        return Math.max(0, limit() - inUse() - 2L * (worldSize + SPARE));
    }

    /** Checks that a launcher can open its jars. The JVM passes over one that it cannot open, and then only misses its classes. */
    public static void requireToLaunch() {
        require(SPARE, "the launcher");
    }

    public static void requireForThreads(int ranks) {
        require(ranks * (ranks - 1 + FOR_EACH_THREAD_RANK) + SPARE, "a job of " + ranks + " ranks in one process");
    }

    private static void require(int needed, String what) {
        long limit = limit();
        int inUse = inUse();
        if (limit - inUse < needed) {
            throw new CommException("too few file descriptors: " + what + " needs " + needed + " more, and " + inUse
                    + " of this process's " + limit + " are in use; raise the limit with ulimit -n");
        }
    }

    private static int inUse() {
        String[] open = new File("/proc/self/fd").list();
        return open == null ? 0 : open.length;
    }

    public static boolean ranOut(IOException failure) {
        return String.valueOf(failure.getMessage()).contains("Too many open files");
    }

    public static CommException noSocket(int worldSize, IOException cause) {
        String advice = "; a job of " + worldSize + " ranks needs " + (worldSize + SPARE)
                + " file descriptors for each rank, so raise the limit with ulimit -n";
        return new CommException("cannot open a socket: " + cause.getMessage() + (ranOut(cause) ? advice : ""), cause);
    }

    private static long limit() {
        try {
            for (String line : Files.readAllLines(Path.of("/proc/self/limits"))) {
                if (line.startsWith("Max open files")) {
                    return Long.parseLong(line.split(" +", -1)[3]);
                }
            }
        } catch (IOException | NumberFormatException notLinuxOrUnlimited) {
            // Nothing to check against.
        }
        return Long.MAX_VALUE;
    }
}
