package io.p2pcomm.internal.cli.launch;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Explains a SIGKILL that may be the kernel's, for lack of memory. Each JVM sizes its heap as if it had the host to
 * itself, and the kernel gives no reason.
 */
final class HeapHint {
    private static final Pattern SIZE = Pattern.compile("(?:-Xmx|-XX:MaxHeapSize=)(\\d{1,18})([kKmMgGtT]?)");
    private static final Pattern PERCENTAGE = Pattern.compile("-XX:MaxRAMPercentage=(\\d{1,3}(?:\\.\\d*)?)");
    private static final double DEFAULT_PERCENTAGE = 25;
    private static final long MIB = 1 << 20;

    private HeapHint() {}

    /** The JDK gives the cgroup's limit as the memory where there is one, as it does when it sizes a heap. */
    static Optional<String> onThisHost(int ranks, List<String> jvmOptions) {
        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        return of(ranks, jvmOptions, system.getTotalMemorySize());
    }

    /** Returns a hint if the ranks' heaps, grown to their limits, would leave no memory. */
    static Optional<String> of(int ranks, List<String> jvmOptions, long memoryBytes) {
        double heapBytes = maxHeapBytes(jvmOptions, memoryBytes);
        if (ranks * heapBytes < memoryBytes) {
            return Optional.empty();
        }
        // A quarter is left for the JVMs themselves and for buffers off the heap.
        long suggestedMib = Math.max(1, memoryBytes / 4 * 3 / ranks / MIB);
        return Optional.of("a SIGKILL may mean that memory ran out: the " + (ranks == 1 ? "heap" : ranks + " heaps")
                + " here may grow to " + (long) (ranks * heapBytes / MIB) + " MiB, and the host or its cgroup has "
                + memoryBytes / MIB + " MiB; try -J-Xmx" + suggestedMib + "m");
    }

    private static double maxHeapBytes(List<String> jvmOptions, long memoryBytes) {
        double percentage = DEFAULT_PERCENTAGE;
        double bytes = 0;
        for (String option : jvmOptions) {
            Matcher size = SIZE.matcher(option);
            Matcher share = PERCENTAGE.matcher(option);
            if (size.matches()) {
                String unit = size.group(2).toLowerCase(Locale.ROOT);
                bytes = Math.scalb(
                        Double.parseDouble(size.group(1)), unit.isEmpty() ? 0 : 10 + 10 * "kmgt".indexOf(unit));
            } else if (share.matches()) {
                percentage = Double.parseDouble(share.group(1));
            }
        }
        return bytes > 0 ? bytes : memoryBytes * (percentage / 100);
    }
}
