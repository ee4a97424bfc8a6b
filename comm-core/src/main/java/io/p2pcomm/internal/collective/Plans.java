package io.p2pcomm.internal.collective;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Schedule;
import io.p2pcomm.internal.schedule.ScheduleBuilder;
import java.util.Objects;
import java.util.function.Consumer;

/** Makes plans of one pass, and plans that take a long buffer a segment at a time. */
final class Plans {
    /** The longest message of a pass. What a round wrote should still be cached for the next. */
    static final long SEGMENT_BYTES = 1 << 20;

    /** How many passes overlap within one host, where more would only push each other out of the caches. */
    static final int HOST_OVERLAP = 2;

    /** The same between hosts, where they have to fill a link for as long as a round trip takes. */
    static final int NETWORK_OVERLAP = 8;

    /** Adds the steps for {@code count} elements from {@code offset}. */
    interface SegmentSteps {
        void add(ScheduleBuilder steps, long offset, long count);
    }

    private record Whole(Algorithm algorithm, Schedule schedule) implements Plan {
        @Override
        public long passes() {
            return 1;
        }

        @Override
        public long stride() {
            return 0;
        }

        @Override
        public int overlap() {
            return 1;
        }

        @Override
        public Schedule pass(long index) {
            Objects.checkIndex(index, 1);
            return schedule;
        }
    }

    private record Segmented(Algorithm algorithm, long count, long stride, int overlap, SegmentSteps segment)
            implements Plan {
        @Override
        public long passes() {
            return Math.ceilDiv(count, stride);
        }

        @Override
        public Schedule pass(long index) {
            long offset = Objects.checkIndex(index, passes()) * stride;
            ScheduleBuilder steps = new ScheduleBuilder();
            segment.add(steps, offset, Math.min(stride, count - offset));
            return steps.build();
        }
    }

    /** Passes over blocks of different lengths, which end one after the other. */
    record Uneven(Plan segments) implements Plan {
        @Override
        public Algorithm algorithm() {
            return segments.algorithm();
        }

        @Override
        public long passes() {
            return segments.passes();
        }

        @Override
        public long stride() {
            return 0;
        }

        @Override
        public int overlap() {
            return segments.overlap();
        }

        @Override
        public Schedule pass(long index) {
            return segments.pass(index);
        }
    }

    private Plans() {}

    static Plan whole(Algorithm algorithm, Consumer<ScheduleBuilder> all) {
        ScheduleBuilder steps = new ScheduleBuilder();
        all.accept(steps);
        return new Whole(algorithm, steps.build());
    }

    static Plan segmented(Algorithm algorithm, long count, long stride, int overlap, SegmentSteps segment) {
        return count <= stride
                ? whole(algorithm, steps -> segment.add(steps, 0, count))
                : new Segmented(algorithm, count, stride, overlap, segment);
    }
}
