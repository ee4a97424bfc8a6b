package io.p2pcomm.internal.os;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Where this process had mapped files that could be cut short, at one reading of {@code /proc/self/maps}. A reading is slow, so all
 * share the latest. It holds for any memory that was there before it began.
 */
public final class FileMappings {
    /** The paths that are left out stand for anonymous memory, memory that NVIDIA's driver has pinned, and the library's own. */
    private static final Pattern FILE = Pattern.compile(
            "^(\\p{XDigit}+)-(\\p{XDigit}+) (?:\\S+ +){4}"
                    + "/(?!dev/zero |anon_hugepage |SYSV\\p{XDigit}{8} |dev/nvidia|memfd:p2pcomm )",
            Pattern.MULTILINE | Pattern.UNIX_LINES);

    private static final AtomicLong READINGS_BEGUN = new AtomicLong();
    private static final AtomicReference<FileMappings> LATEST = new AtomicReference<>(new FileMappings(0));

    private final long number;
    private final NavigableMap<Long, Long> endByStart = new TreeMap<>();

    private FileMappings(long number) {
        this.number = number;
    }

    /** Stands for this moment in {@link #readSince}. */
    public static long now() {
        return READINGS_BEGUN.get();
    }

    /** Returns a reading that began after that moment, if one is at hand. */
    public static @Nullable FileMappings readSince(long moment) {
        FileMappings latest = LATEST.get();
        return latest != null && latest.number > moment ? latest : null;
    }

    /** Where the kernel does not say, any address may be in a file. */
    public static FileMappings read() {
        FileMappings found = new FileMappings(READINGS_BEGUN.incrementAndGet());
        try {
            Matcher file = FILE.matcher(Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1));
            while (file.find()) {
                found.endByStart.put(
                        Long.parseUnsignedLong(file.group(1), 16), Long.parseUnsignedLong(file.group(2), 16));
            }
            LATEST.set(found);
        } catch (IOException _) {
            found.endByStart.put(0L, Long.MAX_VALUE);
        }
        return found;
    }

    public boolean overlap(long address, long bytes) {
        Map.Entry<Long, Long> last = endByStart.lowerEntry(address + bytes);
        return last != null && last.getValue() > address;
    }
}
