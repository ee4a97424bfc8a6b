package io.p2pcomm.internal.kit.step;

import io.p2pcomm.internal.kit.program.CollectiveTimes;
import io.p2pcomm.internal.kit.program.Overlap;
import io.p2pcomm.internal.kit.program.ReferenceCopies;
import io.p2pcomm.internal.kit.program.TimedPath;
import io.p2pcomm.internal.kit.run.KitStep.Part;
import io.p2pcomm.internal.kit.run.PartSkipped;
import io.p2pcomm.internal.kit.run.Rig;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Times allgather and allreduce on each path between GPUs, then Gloo and NCCL, and sets them beside the aims. */
public final class SpeedStep {
    private static final long KIB = 1 << 10;
    private static final long MIB = 1 << 20;

    /** Bytes for each rank. 16 KiB to 256 KiB show where staging and IPC change places. */
    private static final List<Long> SIZES =
            List.of(8L, KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 16 * MIB, 64 * MIB, 256 * MIB);

    private static final List<Long> QUICK_SIZES = List.of(8L, 64 * KIB);
    private static final List<Integer> RANKS = List.of(2, 4);

    /** No aim needs a larger size from PyTorch, and there Gloo would take most of the step's time. */
    private static final long LARGEST_FOR_TORCH = 64 * MIB;

    private SpeedStep() {}

    public static List<Part> parts(Testbed bed) {
        List<Integer> rankCounts = bed.isQuick() ? List.of(2) : RANKS;
        List<Part> parts = new ArrayList<>();
        parts.add(new Part("copies", rig -> {
            bed.requireGpu();
            for (int ranks : rankCounts) {
                bed.time(rig, ReferenceCopies.class, arguments(Integer.toString(ranks), sizes(bed)));
            }
        }));
        for (int ranks : rankCounts) {
            for (TimedPath path : TimedPath.onDevice()) {
                parts.add(new Part(path.partName() + "-" + ranks, rig -> ours(bed, rig, path, ranks)));
            }
        }
        parts.add(new Part("overlap", rig -> {
            bed.requireGpu();
            bed.time(rig, 2, Overlap.class, List.of());
        }));
        for (String backend : List.of("gloo", "nccl", "nccl-sockets")) {
            parts.add(new Part(backend, rig -> torch(bed, rig, backend, rankCounts)));
        }
        parts.add(new Part("aims", rig -> new Aims(rig.section(), sizes(bed)).judge(rankCounts), true));
        return parts;
    }

    /** Leaves out the sizes at which the ranks' buffers would take more than half of a GPU's free memory. */
    private static List<Long> sizes(Testbed bed) {
        bed.requireGpu();
        int ranks = RANKS.getLast();
        long buffersOnOneGpu = Math.ceilDiv(ranks, bed.gpus()) * (ranks + 1L);
        return (bed.isQuick() ? QUICK_SIZES : SIZES)
                .stream()
                        .filter(size -> size * buffersOnOneGpu <= bed.freeDeviceBytes() / 2)
                        .toList();
    }

    private static void ours(Testbed bed, Rig rig, TimedPath path, int ranks) throws IOException, InterruptedException {
        List<Long> sizes = sizes(bed);
        if (bed.gpus() < ranks) {
            rig.section()
                    .remark("With " + ranks + " ranks, some share a GPU. Unless MPS runs, the GPU takes turns between"
                            + " their processes, so these are not the times of a GPU for each rank.");
        }
        PartSkipped.unless(
                !path.needsIpc() || bed.gpus() == 1 || bed.hasPeerAccess(),
                "the GPUs cannot reach each other's memory");
        bed.time(rig, ranks, CollectiveTimes.class, arguments(path.name(), sizes));
    }

    private static void torch(Testbed bed, Rig rig, String backend, List<Integer> rankCounts)
            throws IOException, InterruptedException {
        List<Long> sizes =
                sizes(bed).stream().filter(size -> size <= LARGEST_FOR_TORCH).toList();
        String name = System.getenv().getOrDefault("PYTHON", "python3");
        String python = Rig.find(name)
                .orElseThrow(() -> new PartSkipped("found no " + name + "; PYTHON can name one that has PyTorch"));
        List<String> command = new ArrayList<>(
                List.of(python, bed.home().file("lib/torch_times.py").toString(), backend, "--ranks"));
        rankCounts.forEach(ranks -> command.add(ranks.toString()));
        command.addAll(arguments("--sizes", sizes));
        if (bed.standIn().isPresent()) {
            command.add("--cpu");
        }
        rig.run(command, bed.timingVariables());
    }

    static List<String> arguments(String first, List<Long> sizes) {
        return Stream.concat(Stream.of(first), sizes.stream().map(Object::toString))
                .toList();
    }
}
