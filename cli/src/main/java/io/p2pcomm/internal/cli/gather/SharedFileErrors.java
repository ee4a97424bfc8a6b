package io.p2pcomm.internal.cli.gather;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.rank.Failures;
import java.io.IOException;
import java.util.List;

/** Makes one rank's trouble with a file every rank's error. */
final class SharedFileErrors {
    private static final int MAX_NAMED = 4;

    /** Work on a file. */
    @FunctionalInterface
    interface FileWork {
        void run() throws IOException;
    }

    private final P2PComm comm;
    private String problem = "";

    SharedFileErrors(P2PComm comm) {
        this.comm = comm;
    }

    /** Does the work unless earlier work has failed, and keeps a failure for {@link #check}. */
    void attempt(String verb, Object file, FileWork work) {
        try {
            if (problem.isEmpty()) {
                work.run();
            }
        } catch (IOException e) {
            problem = "cannot " + verb + " " + file + " of rank " + comm.rank() + ": " + Failures.reason(e);
        }
    }

    /** Keeps a failure that is already put into words for {@link #check}. */
    void refuse(String reason) {
        if (problem.isEmpty()) {
            problem = reason;
        }
    }

    /** A collective. Throws on all ranks if any has had a failure. */
    void check() {
        List<String> problems = comm.fence(problem.getBytes(UTF_8)).stream()
                .filter(bytes -> bytes.length > 0)
                .map(bytes -> new String(bytes, UTF_8))
                .distinct()
                .toList();
        if (!problems.isEmpty()) {
            int named = Math.min(MAX_NAMED, problems.size());
            String more = problems.size() > named ? "; and " + (problems.size() - named) + " more" : "";
            throw new IllegalArgumentException(String.join("; ", problems.subList(0, named)) + more);
        }
    }
}
