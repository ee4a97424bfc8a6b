package io.p2pcomm.internal.cuda.driver;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.device.NoGpuException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import jcuda.JCudaVersion;
import jcuda.LibUtils;
import jcuda.driver.JCudaDriver;

/**
 * Loads JCuda's native half from a folder that only this user can write.
 *
 * <p>Left alone, JCuda unpacks it to a fixed name in {@code java.io.tmpdir} and loads whatever has that name: another
 * user's file, or one that a neighbouring rank is still writing. That property is the only way to send it elsewhere.
 */
final class NativeLibrary {
    private static final String TMPDIR = "java.io.tmpdir";

    private static boolean loaded;

    private NativeLibrary() {}

    static synchronized void load() {
        if (loaded) {
            return;
        }
        requireDriver();
        try {
            loadFrom(cacheFolder());
        } catch (IOException | IllegalArgumentException cacheProblem) {
            loadFromTemporaryFolder(cacheProblem);
        }
        loaded = true;
    }

    /** For a cache that is missing, read-only, full, or on a file system that runs no programs. */
    private static void loadFromTemporaryFolder(Exception cacheProblem) {
        try {
            Path folder = Files.createTempDirectory("p2pcomm");
            try {
                loadFrom(folder);
            } finally {
                Files.deleteIfExists(folder.resolve(libraryName()));
                Files.delete(folder);
            }
        } catch (IOException | IllegalArgumentException e) {
            throw new CommException(
                    "cannot load JCuda from the cache (" + cacheProblem + ") or the temporary folder (" + e
                            + "); point XDG_CACHE_HOME at a writable folder that may hold programs",
                    e);
        }
    }

    /** @throws IllegalArgumentException if the system does not load libraries from there */
    @SuppressWarnings("restricted")
    private static void loadFrom(Path folder) throws IOException {
        // JCuda gets one try, as a class that fails to initialise is lost for good. So the file is tried first.
        SymbolLookup.libraryLookup(unpack(folder), Arena.global());
        String tmpdir = System.getProperty(TMPDIR);
        try {
            System.setProperty(TMPDIR, folder.toString());
            MethodHandles.lookup().ensureInitialized(JCudaDriver.class);
        } catch (IllegalAccessException | LinkageError e) {
            String reason = e.toString().lines().findFirst().orElseThrow();
            throw new CommException("cannot load JCuda from " + folder + ": " + reason, e);
        } finally {
            System.setProperty(TMPDIR, tmpdir);
        }
    }

    /** Comes first, so that a machine with no GPU pays for one failed {@code dlopen} and nothing else. */
    @SuppressWarnings("restricted")
    private static void requireDriver() {
        try {
            SymbolLookup.libraryLookup("libcuda.so.1", Arena.global());
        } catch (IllegalArgumentException _) {
            throw new NoGpuException("no CUDA driver (libcuda.so.1 was not found)");
        }
    }

    private static Path cacheFolder() throws IOException {
        String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
        Path root = cache.isEmpty() ? Path.of(System.getProperty("user.home"), ".cache") : Path.of(cache);
        if (cache.isEmpty() && !root.isAbsolute()) {
            // The JVM names it "?" for a user whom the system does not list, as is common in containers.
            throw new IOException("this user has no home folder");
        }
        return root.resolve("p2pcomm").toAbsolutePath();
    }

    private static String libraryName() {
        return LibUtils.createLibraryFileName(LibUtils.createPlatformLibraryName("JCudaDriver-" + JCudaVersion.get()));
    }

    private static Path unpack(Path folder) throws IOException {
        String name = libraryName();
        byte[] library;
        try (InputStream resource = JCudaDriver.class.getClassLoader().getResourceAsStream("lib/" + name)) {
            if (resource == null) {
                throw new CommException("no jcuda-natives jar on the class path holds " + name);
            }
            library = resource.readAllBytes();
        }
        Path file = folder.resolve(name);
        if (Files.exists(file) && Arrays.equals(Files.readAllBytes(file), library)) {
            return file;
        }
        Files.createDirectories(
                folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        Path partial = Files.createTempFile(folder, name, ".partial");
        try {
            Files.write(partial, library);
            Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(partial);
        }
        return file;
    }
}
