package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;

/** Everything about a timed call but its size. */
public record Setup(Workload workload, DataType type, Reduction reduction, int root, MemoryKind memory, Device device) {
    /** Refuses what cannot be timed. */
    public Setup {
        if (workload.reduces() && reduction == Reduction.AVG && (workload.isScan() || !type.isFloatingPoint())) {
            throw new IllegalArgumentException("avg is for floating-point types, and not for prefix sums");
        } else if (device.isCuda() && memory != MemoryKind.ALLOCATED) {
            throw new IllegalArgumentException("--memory " + memory + " is host memory, so not for --device cuda");
        } else if (device.isCuda() && workload == Workload.FENCE) {
            throw new IllegalArgumentException("fence takes byte arrays, so it cannot run with --device cuda");
        }
    }

    /** Sums of float32, with rank 0 as the root. */
    public static Setup ofFloats(Workload workload, MemoryKind memory, Device device) {
        return new Setup(workload, DataType.FLOAT32, Reduction.SUM, 0, memory, device);
    }
}
