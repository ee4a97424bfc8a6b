package io.p2pcomm.internal.kit.run;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;

/**
 * The folder that the user named. While the kit runs, it holds a working folder with the logs and the caches. Closing
 * packs the logs into logs.zip and removes the working folder; after a SIGKILL they are still there.
 */
public final class RunFolder implements AutoCloseable {
    private final Path folder;
    private final Path work;

    public RunFolder(Path folder) throws IOException {
        this.folder = Files.createDirectories(folder).toAbsolutePath();
        this.work = Files.createTempDirectory(this.folder, "running-");
        Files.createDirectory(logs());
        Files.deleteIfExists(archive());
    }

    public Path report() {
        return folder.resolve("report.md");
    }

    private Path archive() {
        return folder.resolve("logs.zip");
    }

    /** Programs run in this folder, so a crashed JVM leaves its hs_err file among the logs. */
    Path logs() {
        return work.resolve("logs");
    }

    Path cache() {
        return work.resolve("cache");
    }

    /** Keeps the caches of JCuda, the driver and Python out of the user's home. */
    Map<String, String> cacheVariables() {
        return Map.of(
                "XDG_CACHE_HOME", cache().toString(),
                "CUDA_CACHE_PATH", work.resolve("cuda-cache").toString(),
                "PYTHONDONTWRITEBYTECODE", "1");
    }

    @Override
    public void close() throws IOException {
        try (ZipOutputStream zip = new ZipOutputStream(Files.newOutputStream(archive()))) {
            for (Path log : inside(logs())) {
                String name = logs().relativize(log).toString();
                // A core dump is larger than all the rest, and the hs_err file says where the crash was.
                if (Files.isRegularFile(log) && !name.startsWith("core")) {
                    zip.putNextEntry(new ZipEntry("logs/" + name));
                    Files.copy(log, zip);
                }
            }
        }
        for (Path path : inside(work).reversed()) {
            Files.delete(path);
        }
    }

    private static List<Path> inside(Path top) throws IOException {
        try (Stream<Path> paths = Files.walk(top)) {
            return paths.sorted(Comparator.naturalOrder()).toList();
        }
    }
}
