package io.p2pcomm.djl;

import static java.nio.charset.StandardCharsets.UTF_8;

import ai.djl.TrainingDivergedException;
import ai.djl.training.listener.EarlyStoppingListener.EarlyStoppedException;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/** Collectives that throw on every rank or on none, so that no rank is left waiting for one that has refused. */
final class Agreement {
    /** The exceptions that programs catch by their type, which therefore keep it on the other ranks. */
    private enum Kind {
        EARLY_STOP,
        DIVERGENCE,
        ARGUMENT,
        OTHER
    }

    private Agreement() {}

    /**
     * Throws with the first line that differs between rank 0 and another.
     *
     * @param lines each completes the sentence "rank 0 has …"
     */
    static void requireSame(P2PComm comm, List<String> lines, String advice) {
        byte[] text = String.join("\0", lines).getBytes(UTF_8);
        CRC32C checksum = new CRC32C();
        checksum.update(text);
        long[] checksums = comm.allgather((long) text.length << Integer.SIZE | checksum.getValue());
        for (int rank = 1; rank < checksums.length; rank++) {
            if (checksums[rank] != checksums[0]) {
                List<byte[]> texts = comm.fence(comm.rank() == 0 || comm.rank() == rank ? text : new byte[0]);
                String[] first = new String(texts.getFirst(), UTF_8).split("\0", -1);
                String[] other = new String(texts.get(rank), UTF_8).split("\0", -1);
                int at = Arrays.mismatch(first, other);
                throw new MismatchException("rank 0 has " + (at < first.length ? first[at] : "nothing") + ", but rank "
                        + rank + " has " + (at < other.length ? other[at] : "nothing in its place") + "; " + advice);
            }
        }
    }

    /** Throws if any rank has an exception. A rank throws its own, or else one like that of the lowest rank that has any. */
    static void throwOnAll(P2PComm comm, @Nullable RuntimeException own) {
        List<byte[]> all = comm.fence(own == null ? new byte[0] : encode(own));
        if (own != null) {
            throw own;
        }
        IntStream.range(0, all.size())
                .filter(rank -> all.get(rank).length > 0)
                .findFirst()
                .ifPresent(rank -> {
                    throw decode(rank, all.get(rank));
                });
    }

    private static byte[] encode(RuntimeException thrown) {
        Kind kind = switch (thrown) {
            case EarlyStoppedException _ -> Kind.EARLY_STOP;
            case TrainingDivergedException _ -> Kind.DIVERGENCE;
            case IllegalArgumentException _ -> Kind.ARGUMENT;
            default -> Kind.OTHER;
        };
        int stopEpoch = thrown instanceof EarlyStoppedException stop ? stop.getStopEpoch() : 0;
        return (kind + " " + stopEpoch + " " + Objects.requireNonNullElse(thrown.getMessage(), thrown)).getBytes(UTF_8);
    }

    private static RuntimeException decode(int rank, byte[] encoded) {
        String[] parts = new String(encoded, UTF_8).split(" ", 3);
        String message = "on rank " + rank + ": " + parts[2];
        return switch (Kind.valueOf(parts[0])) {
            case EARLY_STOP -> new EarlyStoppedException(Integer.parseInt(parts[1]), message);
            case DIVERGENCE -> new TrainingDivergedException(message);
            case ARGUMENT -> new IllegalArgumentException(message);
            case OTHER -> new IllegalStateException(message);
        };
    }
}
