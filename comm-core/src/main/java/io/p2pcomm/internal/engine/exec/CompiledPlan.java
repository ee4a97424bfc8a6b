package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.collective.Plan;
import io.p2pcomm.internal.engine.call.Members;
import org.jspecify.annotations.Nullable;

/** A plan made ready to run again and again. Each lane compiles the first pass once, and moves it along the buffers. */
final class CompiledPlan {
    /** Keeps each lane's scratch space aligned for a device's widest loads. */
    private static final long SCRATCH_ALIGNMENT = 256;

    final long passes;

    /** The most that one pass needs. */
    final long scratchBytes;

    /** Over all passes. */
    final long bytesSent;

    final long bytesReceived;

    private final Plan plan;
    private final int elementBytes;
    private final boolean grouped;
    private final Members members;
    private final long strideBytes;

    /** Two for each lane: the last pass, and any other. */
    private final @Nullable CompiledSchedule[] schedules;

    /** @param grouped whether an element is a group of the caller's, which a link may deliver in parts */
    CompiledPlan(Plan plan, int elementBytes, boolean grouped, Members members, CompiledSchedule.Executor firstLane) {
        this.plan = plan;
        this.elementBytes = elementBytes;
        this.grouped = grouped;
        this.members = members;
        this.passes = plan.passes();
        this.strideBytes = plan.stride() * elementBytes;
        this.schedules = new CompiledSchedule[passes == 1 ? 1 : 2 * plan.overlap()];
        CompiledSchedule first = schedule(0, 0, firstLane);
        CompiledSchedule last = schedule(passes - 1, 0, firstLane);
        this.scratchBytes = aligned(Math.max(first.scratchBytes, last.scratchBytes));
        long sent = last.bytesSent;
        long received = last.bytesReceived;
        for (long pass = 0; pass < passes - 1; pass++) {
            CompiledSchedule each = schedule(pass, 0, firstLane);
            sent += each.bytesSent;
            received += each.bytesReceived;
        }
        this.bytesSent = sent;
        this.bytesReceived = received;
    }

    private static long aligned(long bytes) {
        return Math.ceilDiv(bytes, SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT;
    }

    Algorithm algorithm() {
        return plan.algorithm();
    }

    /** See {@link Plan#overlap}. */
    int overlap() {
        return plan.overlap();
    }

    /** The steps of a pass, with offsets that count from its {@link #shift}. A lane always has the same executor. */
    CompiledSchedule schedule(long pass, int lane, CompiledSchedule.Executor executor) {
        boolean last = pass == passes - 1;
        int index = 2 * lane + (last ? 0 : 1);
        CompiledSchedule schedule = schedules[index];
        if (strideBytes == 0 && !last) {
            return compile(index, pass, executor);
        }
        return schedule != null ? schedule : compile(index, last ? pass : 0, executor);
    }

    long shift(long pass) {
        return pass == passes - 1 ? 0 : pass * strideBytes;
    }

    private CompiledSchedule compile(int index, long pass, CompiledSchedule.Executor executor) {
        CompiledSchedule schedule = new CompiledSchedule(
                grouped ? plan.pass(pass).unfused() : plan.pass(pass), elementBytes, members, executor);
        schedules[index] = schedule;
        return schedule;
    }

    void forgetBuffers() {
        for (CompiledSchedule schedule : schedules) {
            if (schedule != null) {
                schedule.forgetBuffers();
            }
        }
    }
}
