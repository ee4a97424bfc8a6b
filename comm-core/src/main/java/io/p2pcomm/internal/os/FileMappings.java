package io.p2pcomm.internal.os;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** Asks the kernel where this process has mapped files. An answer takes some hundred microseconds. */
public final class FileMappings {
    /**
     * The line of a mapping that nobody can cut short. It has no inode, or is shared anonymous memory, memory that NVIDIA's driver
     * has pinned, or the library's own.
     */
    private static final Pattern FIXED_SIZE =
            Pattern.compile("(\\S+ ){4}(0\\b|\\d+ +(/dev/zero |/dev/nvidia|/memfd:p2pcomm ))");

    private FileMappings() {}

    /** Whether any of these bytes is in a file that could be cut short. Where the kernel does not say, it may be. */
    public static boolean mayHold(long address, long bytes) {
        try {
            String maps = Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1);
            // Each line begins "start-end ", and they go by address. A file's name may hold a carriage return.
            for (String line : maps.split("\n", 0)) {
                int dash = line.indexOf('-');
                long start = Long.parseUnsignedLong(line, 0, dash, 16);
                long end = Long.parseUnsignedLong(line, dash + 1, line.indexOf(' '), 16);
                if (Long.compareUnsigned(start, address + bytes) >= 0) {
                    break;
                }
                if (end > address && !FIXED_SIZE.matcher(line).lookingAt()) {
                    return true;
                }
            }
            return false;
        } catch (IOException _) {
            return true;
        }
    }
}
