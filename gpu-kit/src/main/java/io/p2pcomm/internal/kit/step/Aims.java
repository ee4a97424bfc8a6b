package io.p2pcomm.internal.kit.step;

import io.p2pcomm.internal.kit.program.CollectiveTimes;
import io.p2pcomm.internal.kit.program.ReferenceCopies;
import io.p2pcomm.internal.kit.program.TimedPath;
import io.p2pcomm.internal.kit.report.Finding;
import io.p2pcomm.internal.kit.report.ReportSection;
import io.p2pcomm.internal.kit.run.PartSkipped;
import java.util.List;
import java.util.OptionalDouble;

/** Sets the measured allgathers beside the aims in docs/performance.md. A missed aim is reported, and is no failure. */
record Aims(ReportSection section, List<Long> sizes) {
    private static final String TABLE = "Aim for allgather";
    private static final long MIB = 1 << 20;

    /** As torch_times.py names its rows. */
    private static final String GLOO = "Gloo";

    private static final String NCCL_SOCKETS = "NCCL, sockets";

    void judge(List<Integer> rankCounts) {
        PartSkipped.unless(!sizes.isEmpty(), "the GPU has no free memory");
        for (int ranks : rankCounts) {
            compare(ranks, TimedPath.IPC, ReferenceCopies.ON_DEVICE, List.of(sizes.getLast()), 1.25);
            from(64 * MIB)
                    .forEach(size -> compare(ranks, TimedPath.STAGED, ReferenceCopies.PINNED, List.of(size), 1.25));
            from(MIB).stream()
                    .filter(size -> size <= 64 * MIB)
                    .forEach(size -> compare(ranks, TimedPath.STAGED_TCP, NCCL_SOCKETS, List.of(size), 1));
            List<Long> upTo64 = sizes.stream().filter(size -> size <= 64 * MIB).toList();
            compare(ranks, TimedPath.DEFAULT, GLOO, upTo64, 1 / 5.0);
        }
    }

    /** Returns the sizes from a bound upwards, or the largest where the run did not get so far. */
    private List<Long> from(long smallest) {
        return sizes.stream()
                .filter(size -> size >= Math.min(smallest, sizes.getLast()))
                .toList();
    }

    private void compare(int ranks, TimedPath path, String reference, List<Long> at, double mostRatio) {
        String range = at.size() == 1
                ? Finding.size(at.getFirst())
                : "geometric mean from " + Finding.size(at.getFirst()) + " to " + Finding.size(at.getLast());
        String row = path.title() + " against " + reference + ", " + ranks + " ranks, " + range;
        OptionalDouble ours = geometricMean(ranks, path.title(), at);
        OptionalDouble theirs = geometricMean(ranks, reference, at);
        boolean measured = ours.isPresent() && theirs.isPresent();
        double ratio = measured ? ours.getAsDouble() / theirs.getAsDouble() : Double.NaN;
        section.put(TABLE, row, "Our time over theirs", measured ? Finding.rounded(ratio) : "");
        section.put(TABLE, row, "At most", Finding.rounded(mostRatio));
        section.put(TABLE, row, "Verdict", !measured ? "not measured" : ratio <= mostRatio ? "met" : "missed");
    }

    private OptionalDouble geometricMean(int ranks, String row, List<Long> at) {
        double logarithms = 0;
        for (long size : at) {
            OptionalDouble time = section.number(CollectiveTimes.table("allgather", ranks), row, Finding.size(size));
            if (time.isEmpty()) {
                return time;
            }
            logarithms += Math.log(time.getAsDouble());
        }
        return OptionalDouble.of(Math.exp(logarithms / at.size()));
    }
}
