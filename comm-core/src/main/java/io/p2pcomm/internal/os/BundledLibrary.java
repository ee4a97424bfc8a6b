package io.p2pcomm.internal.os;

import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.ThreadLocalRandom;

/** Loads the C library that the build puts in the jar. It needs no folder, and processes share nothing to race over. */
public final class BundledLibrary {
    private static final String RESOURCE =
            Linux.isAarch64() ? "libp2pcomm-linux-aarch64.so" : "libp2pcomm-linux-x86_64.so";

    private BundledLibrary() {}

    /** Loads it for as long as one of its symbols is reachable, or says why it cannot. */
    @SuppressWarnings("restricted")
    public static SymbolLookup load() throws IOException {
        if (!Linux.isSupported()) {
            throw new IOException(Linux.UNSUPPORTED);
        }
        try (InputStream library = BundledLibrary.class.getResourceAsStream(RESOURCE)) {
            if (library == null) {
                throw new IOException("this jar was built without a C compiler for this processor");
            }
            int descriptor = Linux.createMemoryFile("libp2pcomm");
            try {
                Files.write(Path.of("/proc/self/fd/" + descriptor), library.readAllBytes());
                return SymbolLookup.libraryLookup(uniquePathOf(descriptor), Arena.ofAuto());
            } finally {
                Linux.close(descriptor);
            }
        } catch (IllegalArgumentException | IllegalCallerException refused) {
            throw new IOException(refused.getMessage(), refused);
        }
    }

    /**
     * The system's loader hands out a loaded library again to whoever names the same path, and descriptors are reused. So
     * the path spells out a random number, in steps that lead nowhere.
     */
    private static String uniquePathOf(int descriptor) {
        String bits = Long.toBinaryString(ThreadLocalRandom.current().nextLong());
        return "/proc/self/fd/" + bits.replace("0", "/").replace("1", "./") + descriptor;
    }
}
