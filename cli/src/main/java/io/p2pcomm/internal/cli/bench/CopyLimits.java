package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.Device;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.device.AcceleratorProvider;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import java.lang.foreign.Arena;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.ServiceLoader;

/**
 * What a GPU's copy engines do with nothing in their way, in bytes a second.
 *
 * @param pinnedEachWay in each direction, while both run at once
 */
public record CopyLimits(long bytes, double onDevice, double pinnedEachWay) {
    private static final Stopwatch WATCH = new Stopwatch(Duration.ofMillis(10), 5);

    /** Measures on a GPU that nobody else is using at the moment. */
    public static CopyLimits measure(Device device, long bytes) {
        AcceleratorProvider provider =
                ServiceLoader.load(AcceleratorProvider.class).findFirst().orElseThrow();
        try (Accelerator gpu = provider.open(device.ordinal());
                Arena arena = Arena.ofConfined()) {
            DeviceMemory onGpu = gpu.allocate(device, 2 * bytes);
            try {
                return measure(gpu, Memory.of(onGpu), Memory.of(arena.allocate(2 * bytes, 4096)), bytes);
            } finally {
                onGpu.release();
            }
        }
    }

    private static CopyLimits measure(Accelerator gpu, Memory device, Memory host, long bytes) {
        gpu.pin(host);
        try {
            double within =
                    seconds(() -> gpu.copy(device, 0, device, bytes, bytes).await());
            double across = seconds(() -> {
                Pending up = gpu.copy(host, 0, device, 0, bytes);
                Pending down = gpu.copy(device, bytes, host, bytes, bytes);
                up.await();
                down.await();
            });
            return new CopyLimits(bytes, bytes / within, bytes / across);
        } finally {
            gpu.unpin(host);
        }
    }

    private static double seconds(Runnable copy) {
        return WATCH.micros(Stopwatch.alone(copy)) / 1e6;
    }

    public List<String> describe() {
        return List.of(
                String.format(Locale.ROOT, "limit, device to device: %.2f GB/s for %d bytes", onDevice / 1e9, bytes),
                String.format(
                        Locale.ROOT,
                        "limit, pinned, both directions at once: %.2f GB/s each way for %d bytes",
                        pinnedEachWay / 1e9,
                        bytes));
    }
}
