package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.collective.Plan;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.schedule.Shape;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A group's recent plans, found by a call's shape without allocating. They name no buffer, so any buffers hit. */
final class PlanCache {
    private static final int SETS = 32;
    private static final int WAYS = 4;

    private final Planner planner;
    private final Members members;
    private final CompiledSchedule.Executor firstLane;
    private final @Nullable Entry[] entries = new Entry[SETS * WAYS];
    private int evictions;

    PlanCache(Planner planner, Members members, CompiledSchedule.Executor firstLane) {
        this.planner = planner;
        this.members = members;
        this.firstLane = firstLane;
    }

    CompiledPlan find(Collective call) {
        long traits = traits(call);
        long hash = (traits + call.count() * 0x9E3779B97F4A7C15L + Arrays.hashCode(call.recvCounts()))
                * 0xBF58476D1CE4E5B9L;
        int set = (int) (hash >>> 40) % SETS * WAYS;
        for (int way = 0; way < WAYS; way++) {
            Entry entry = entries[set + way];
            if (entry == null) {
                return add(set + way, call, traits);
            }
            if (entry.traits == traits
                    && entry.count == call.count()
                    && entry.wholeCount == call.wholeCount()
                    && entry.hasCountsOf(call)) {
                return entry.plan;
            }
        }
        return add(set + (evictions++ & (WAYS - 1)), call, traits);
    }

    private CompiledPlan add(int index, Collective call, long traits) {
        Entry entry = new Entry(call, traits);
        entries[index] = entry;
        return entry.plan;
    }

    void forgetBuffers() {
        for (Entry entry : entries) {
            if (entry != null) {
                entry.plan.forgetBuffers();
            }
        }
    }

    @SuppressWarnings("EnumOrdinal") // Only a key.
    private static long traits(Collective call) {
        return call.operation().ordinal()
                | call.type().byteSize() << 8
                | (call.reduceOp() instanceof CustomOp ? 1 << 16 : 0)
                | (call.isInPlace() ? 1 << 17 : 0)
                | (call.initialBuffer() != null ? 1 << 18 : 0)
                | (call.recvCounts().length > 0 ? 1 << 19 : 0)
                | (call.root() + 1L) << 20
                | (long) widthOf(call) << 32;
    }

    private static int widthOf(Collective call) {
        return call.reduceOp() instanceof CustomOp custom ? custom.width() : 1;
    }

    private final class Entry {
        private final CompiledPlan plan;
        private final long traits;
        private final long count;
        private final long wholeCount;
        private final long[] sendCounts;
        private final long[] recvCounts;

        private Entry(Collective call, long traits) {
            this.traits = traits;
            this.count = call.count();
            this.wholeCount = call.wholeCount();
            // To a plan, an operator's group is one element.
            int width = widthOf(call);
            int elementBytes = call.type().byteSize() * width;
            this.sendCounts = call.sendCounts().clone();
            this.recvCounts = call.recvCounts().clone();
            Plan chosen = planner.plan(new Shape(
                    call.operation(),
                    elementBytes,
                    count / width,
                    call.root(),
                    call.reduceOp() instanceof CustomOp,
                    call.isInPlace(),
                    call.initialBuffer() != null,
                    boxed(sendCounts, width),
                    boxed(recvCounts, width),
                    wholeCount / width));
            this.plan = new CompiledPlan(chosen, elementBytes, width > 1, members, firstLane);
        }

        private boolean hasCountsOf(Collective call) {
            return recvCounts.length == 0
                    || (Arrays.equals(recvCounts, call.recvCounts()) && Arrays.equals(sendCounts, call.sendCounts()));
        }

        private static List<Long> boxed(long[] counts, int width) {
            return counts.length == 0
                    ? List.of()
                    : Arrays.stream(counts).map(each -> each / width).boxed().toList();
        }
    }
}
