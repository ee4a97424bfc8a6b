package io.p2pcomm.internal.os;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * Tells in advance that an allocation cannot fit. Linux grants more memory than it has, and kills a process when the
 * pages are touched. The JDK's own figure will not do, since it counts a cgroup's file cache as used.
 */
public final class FreeMemory {
    /** Asking takes a dozen file reads, which is little only beside zeroing this much. */
    private static final long WORTH_ASKING_BYTES = 16 << 20;

    /** Where a version of cgroups keeps its figures. The prefix is that of the counts which include child groups. */
    private record CgroupFiles(String mount, String limit, String usage, String statPrefix) {}

    private static final CgroupFiles V1 =
            new CgroupFiles("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
    private static final CgroupFiles V2 = new CgroupFiles("sys/fs/cgroup", "memory.max", "memory.current", "");

    private FreeMemory() {}

    /** Says what has no room for so many more bytes. It is empty if they may fit, or if the system does not tell. */
    public static Optional<String> shortage(long bytes) {
        return bytes < WORTH_ASKING_BYTES ? Optional.empty() : shortage(Path.of("/"), bytes);
    }

    static Optional<String> shortage(Path root, long bytes) {
        List<String> host = lines(root.resolve("proc/meminfo"));
        long swap = 1024 * number(host, "SwapFree:").orElse(0);
        OptionalLong availableKib = number(host, "MemAvailable:");
        if (availableKib.isPresent() && bytes > 1024 * availableKib.getAsLong() + swap) {
            return Optional.of("the host has only " + (1024 * availableKib.getAsLong() + swap) + " bytes free");
        }
        return lines(root.resolve("proc/self/cgroup")).stream()
                .map(line -> line.split(":", 3))
                .filter(fields -> fields.length == 3)
                .filter(fields ->
                        fields[1].isEmpty() || List.of(fields[1].split(",", -1)).contains("memory"))
                .flatMap(fields -> inCgroup(root, fields[1].isEmpty() ? V2 : V1, fields[2], bytes - swap).stream())
                .findFirst();
    }

    /** The limits of all groups above count too. A container may see only its own group, as the mount's top. */
    private static Optional<String> inCgroup(Path root, CgroupFiles files, String name, long bytes) {
        Path top = root.resolve(files.mount);
        // Other characters cannot be made into a path under every locale.
        Path group = Path.of(top + name.replaceAll("[^ -~]", "?")).normalize();
        for (; group != null && group.startsWith(top); group = group.getParent()) {
            long limit = number(lines(group.resolve(files.limit)), "").orElse(Long.MAX_VALUE);
            long free = limit - number(lines(group.resolve(files.usage)), "").orElse(0);
            if (bytes > free) {
                List<String> stat = lines(group.resolve("memory.stat"));
                free += number(stat, files.statPrefix + "active_file ").orElse(0)
                        + number(stat, files.statPrefix + "inactive_file ").orElse(0)
                        + number(stat, "slab_reclaimable ").orElse(0);
            }
            if (bytes > free) {
                return Optional.of("the cgroup " + group + " has only " + Math.max(0, free)
                        + " bytes free of its limit of " + limit);
            }
        }
        return Optional.empty();
    }

    /** Returns the number that follows the prefix on some line. A limit of "max" is no number. */
    private static OptionalLong number(List<String> lines, String prefix) {
        return lines.stream()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()).replace("kB", "").strip())
                .filter(text -> text.matches("\\d{1,18}"))
                .mapToLong(Long::parseLong)
                .findFirst();
    }

    private static List<String> lines(Path file) {
        try {
            return Files.readAllLines(file, ISO_8859_1);
        } catch (IOException absent) {
            return List.of();
        }
    }
}
