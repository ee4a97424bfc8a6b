package io.p2pcomm.djl;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.P2PComm;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Rank 0's work on a file. After trouble it goes on through the collectives, so that nobody is left waiting, and tells all. */
final class RootFile {
    @FunctionalInterface
    interface Work {
        void run() throws IOException;
    }

    private final P2PComm comm;
    private final String verb;
    private final Path file;
    private @Nullable IOException trouble;

    RootFile(P2PComm comm, String verb, Path file) {
        this.comm = comm;
        this.verb = verb;
        this.file = file;
    }

    /** Is done on rank 0, unless there has been trouble. */
    void attempt(Work work) {
        if (trouble == null) {
            cleanUp(work);
        }
    }

    /** Is done on rank 0, after trouble too. */
    void cleanUp(Work work) {
        try {
            if (comm.rank() == 0) {
                work.run();
            }
        } catch (IOException e) {
            trouble = trouble == null ? e : trouble;
        }
    }

    /** A collective. */
    void throwIfTroubled() {
        String own = trouble == null
                ? ""
                : trouble.getClass() == IOException.class ? String.valueOf(trouble.getMessage()) : trouble.toString();
        String why = new String(comm.fence(own.getBytes(UTF_8)).getFirst(), UTF_8);
        if (!why.isEmpty()) {
            throw new UncheckedIOException(
                    "rank 0 cannot " + verb + " " + file + ": " + why,
                    trouble == null ? new IOException(why) : trouble);
        }
    }
}
