package io.p2pcomm.internal.os;

import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;

/** Loads the C library that the build puts in the jar. It needs no folder, and processes share nothing to race over. */
public final class BundledLibrary {
    private static final String RESOURCE = "libp2pcomm-linux-x86_64.so";

    private BundledLibrary() {}

    /** Loads it for the life of the JVM, or says why it cannot. */
    @SuppressWarnings("restricted")
    public static SymbolLookup load() throws IOException {
        if (!Linux.isSupported()) {
            throw new IOException("it needs Linux on x86-64");
        }
        try (InputStream library = BundledLibrary.class.getResourceAsStream(RESOURCE)) {
            if (library == null) {
                throw new IOException("this jar was built without a C compiler");
            }
            // The descriptor stays open. The loader knows a library by its path, which another must not get.
            String path = "/proc/self/fd/" + Linux.createMemoryFile("libp2pcomm");
            Files.write(Path.of(path), library.readAllBytes());
            return SymbolLookup.libraryLookup(path, Arena.global());
        } catch (IllegalArgumentException | IllegalCallerException refused) {
            throw new IOException(refused.getMessage(), refused);
        }
    }
}
