package io.p2pcomm.internal.cuda.driver;

import io.p2pcomm.CommException;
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
        Path folder = privateFolder();
        String tmpdir = System.getProperty(TMPDIR);
        try {
            unpack(folder);
            System.setProperty(TMPDIR, folder.toString());
            MethodHandles.lookup().ensureInitialized(JCudaDriver.class);
            loaded = true;
        } catch (IOException | IllegalAccessException | LinkageError e) {
            String reason = e.toString().lines().findFirst().orElseThrow();
            throw new CommException("cannot load JCuda from " + folder + " (XDG_CACHE_HOME moves it): " + reason, e);
        } finally {
            System.setProperty(TMPDIR, tmpdir);
        }
    }

    /** Comes first, so that a machine with no GPU pays for one failed {@code dlopen} and nothing else. */
    @SuppressWarnings("restricted")
    private static void requireDriver() {
        try {
            SymbolLookup.libraryLookup("libcuda.so.1", Arena.global());
        } catch (IllegalArgumentException e) {
            throw new CommException("no CUDA driver (libcuda.so.1 was not found)", e);
        }
    }

    private static Path privateFolder() {
        String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
        Path root = cache.isEmpty() ? Path.of(System.getProperty("user.home"), ".cache") : Path.of(cache);
        return root.resolve("p2pcomm").toAbsolutePath();
    }

    private static void unpack(Path folder) throws IOException {
        String name =
                LibUtils.createLibraryFileName(LibUtils.createPlatformLibraryName("JCudaDriver-" + JCudaVersion.get()));
        byte[] library;
        try (InputStream resource = JCudaDriver.class.getClassLoader().getResourceAsStream("lib/" + name)) {
            if (resource == null) {
                throw new CommException("no jcuda-natives jar on the class path holds " + name);
            }
            library = resource.readAllBytes();
        }
        Path file = folder.resolve(name);
        if (Files.exists(file) && Arrays.equals(Files.readAllBytes(file), library)) {
            return;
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
    }
}
