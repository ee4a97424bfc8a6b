package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.group.Rank;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.memory.Buffer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Makes raw addresses safe. Sockets, devices and other threads reach a caller's memory without the JDK's checks, so the
 * guard adds a cleanup action to the memory's arena, which fails the operations that use it. A shared arena runs its
 * actions newest first, so one that was added after an allocation runs before that is freed; each new range of addresses
 * gets its own. A confined arena frees its first allocation before all else, so it is safe only while its owner is held
 * in a blocking call. Needs the rank's lock.
 */
final class ArenaGuard {
    private static final Class<?> CONFINED = scopeClass(Arena.ofConfined());
    private static final Class<?> SHARED = Arena.ofShared().scope().getClass();

    private record Owners(ProgressLoop loop, Rank groups) {}

    /** Emptied at the end, so that a long-lived arena does not keep the engine from the collector. */
    private volatile @Nullable Owners owners;

    private IdentityHashMap<MemorySegment.Scope, Ranges> guarded = new IdentityHashMap<>();

    ArenaGuard(ProgressLoop loop, Rank groups) {
        this.owners = new Owners(loop, groups);
    }

    /** Throws if a buffer of the call is closed, or could be closed unnoticed while the call uses it. */
    void watch(GroupCall call, boolean blocking) {
        watch(call.sendBuffer(), blocking);
        watch(call.receiveBuffer(), blocking);
        watch(call.initialBuffer(), blocking);
        watch(call.heldBuffer(), blocking);
    }

    void watch(@Nullable Buffer buffer, boolean blocking) {
        if (buffer == null) {
            return;
        }
        Buffer[] parts = buffer.parts();
        for (int i = 0; parts != null && i < parts.length; i++) {
            watch(parts[i], blocking);
        }
        if (buffer.watcher() != this) {
            beginWatching(buffer, blocking);
        }
        // Under the lock: if the arena closes after this, its action finds the operation.
        if (!buffer.isAlive()) {
            throw new IllegalArgumentException("a buffer is closed");
        }
    }

    private void beginWatching(Buffer buffer, boolean blocking) {
        MemorySegment segment = buffer.lifetime();
        Class<?> kind = segment.scope().getClass();
        if (kind == CONFINED) {
            requireHeldByOwner(segment, blocking);
        } else {
            if (kind == SHARED) {
                guard(segment);
            }
            buffer.watcher(this);
        }
    }

    private static void requireHeldByOwner(MemorySegment segment, boolean blocking) {
        if (!segment.isAccessibleBy(Thread.currentThread())) {
            throw new IllegalArgumentException("a buffer is confined to another thread");
        }
        if (!blocking) {
            throw new IllegalArgumentException("an async operation runs on other threads, so it cannot use memory from"
                    + " Arena.ofConfined(); use Arena.ofShared(), Arena.ofAuto() or allocate()");
        }
    }

    void detach() {
        owners = null;
        // Such an arena keeps this object, and clearing the map would leave its table at full size.
        guarded = new IdentityHashMap<>(0);
    }

    @SuppressWarnings("restricted")
    private void guard(MemorySegment segment) {
        MemorySegment.Scope scope = segment.scope();
        ResultPool.excludeFromReuse(scope);
        Ranges ranges = guarded.get(scope);
        long start = segment.address();
        long end = start + segment.byteSize();
        if (ranges != null && ranges.covers(start, end)) {
            return;
        }
        try {
            MemorySegment.NULL.reinterpret(new ScopeAsArena(scope), _ -> onClose(scope));
        } catch (IllegalStateException e) {
            throw new IllegalArgumentException("a buffer is closed", e);
        }
        guarded.computeIfAbsent(scope, _ -> new Ranges()).add(start, end);
    }

    private void onClose(MemorySegment.Scope scope) {
        Owners live = owners;
        if (live != null) {
            live.loop.locked(() -> {
                if (guarded.remove(scope) != null) {
                    live.loop.guarded(() -> live.groups.onScopeClosed(scope));
                }
            });
        }
    }

    private static Class<?> scopeClass(Arena arena) {
        try (arena) {
            return arena.scope().getClass();
        }
    }

    /** A segment gives only its scope, and a cleanup action can be added only through an arena. */
    private record ScopeAsArena(MemorySegment.Scope scope) implements Arena {
        @Override
        public MemorySegment allocate(long byteSize, long byteAlignment) {
            throw new UnsupportedOperationException();
        }

        @Override
        public void close() {
            throw new UnsupportedOperationException();
        }
    }

    /** Disjoint address ranges. */
    private static final class Ranges {
        private final NavigableMap<Long, Long> endByStart = new TreeMap<>();

        boolean covers(long start, long end) {
            Map.Entry<Long, Long> before = endByStart.floorEntry(start);
            return before != null && end <= before.getValue();
        }

        void add(long start, long end) {
            Map.Entry<Long, Long> before = endByStart.floorEntry(start);
            long first = before != null && before.getValue() >= start ? before.getKey() : start;
            NavigableMap<Long, Long> touching = endByStart.subMap(first, true, end, true);
            long last = touching.isEmpty()
                    ? end
                    : Math.max(end, touching.lastEntry().getValue());
            touching.clear();
            endByStart.put(first, last);
        }
    }
}
