package io.p2pcomm.failure;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** What this process holds of the things that a communicator takes. */
record Holdings(List<String> threads, List<String> descriptors, List<String> mappings) implements Serializable {
    /** Is loaded once, for the life of the JVM. */
    private static final String C_LIBRARY = "memfd:libp2pcomm";

    /** The stand-in CUDA driver's device memory, of which a rank keeps what a frozen peer has mapped. */
    private static final String STAND_IN = "memfd:device";

    /** The Z collector keeps the JVM's own heap in a file. */
    private static final String JAVA_HEAP = "memfd:java_heap";

    static Holdings now() {
        try {
            List<String> threads = Thread.getAllStackTraces().keySet().stream()
                    .filter(thread -> !thread.getThreadGroup().getName().matches("system|InnocuousThreadGroup"))
                    .map(Thread::getName)
                    .filter(name -> !name.equals("main"))
                    .toList();
            List<String> mappings = Files.readAllLines(Path.of("/proc/self/maps")).stream()
                    .filter(line -> line.contains("memfd:") || line.contains("/dev/shm"))
                    .filter(line -> !line.contains(C_LIBRARY) && !line.contains(STAND_IN))
                    .filter(line -> !line.contains(JAVA_HEAP))
                    .toList();
            return new Holdings(threads, openDescriptors(), mappings);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** What is left once threads that have been told to end have had time to. */
    static Holdings settled() throws InterruptedException {
        for (int tries = 0; tries < 200 && !now().threads.isEmpty(); tries++) {
            Thread.sleep(25);
        }
        return now();
    }

    /** The JDK keeps one socket for good, from its first use of any. */
    boolean isNothing() {
        return threads.isEmpty()
                && mappings.isEmpty()
                && descriptors.size() <= 1
                && descriptors.stream().allMatch(target -> target.startsWith("socket:"));
    }

    private static List<String> openDescriptors() throws IOException {
        List<String> targets = new ArrayList<>();
        try (Stream<Path> links = Files.list(Path.of("/proc/self/fd"))) {
            for (Path link : links.toList()) {
                try {
                    if (Integer.parseInt(link.getFileName().toString()) > 2) {
                        targets.add(Files.readSymbolicLink(link).toString());
                    }
                } catch (NoSuchFileException _) {
                    // Closed since the listing.
                }
            }
        }
        targets.removeIf(target -> !target.matches("(socket:|anon_inode:|pipe:|/memfd:|/dev/shm).*"));
        targets.removeIf(target -> target.contains(STAND_IN) || target.contains(JAVA_HEAP));
        return targets;
    }
}
