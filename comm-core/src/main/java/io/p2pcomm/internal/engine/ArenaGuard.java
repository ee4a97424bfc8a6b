package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.memory.Buffer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.concurrent.atomic.AtomicReference;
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

    /** Emptied at the end, so that a long-lived arena does not keep the engine from the collector. */
    private final AtomicReference<@Nullable Engine> engine;

    private final IdentityHashMap<MemorySegment.Scope, Ranges> guarded = new IdentityHashMap<>();

    ArenaGuard(Engine engine) {
        this.engine = new AtomicReference<>(engine);
    }

    void watch(Buffer buffer, boolean blocking) {
        MemorySegment segment = buffer.lifetime();
        if (buffer.watcher() != this) {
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
        // Under the lock: if the arena closes after this, its action finds the operation.
        if (!segment.scope().isAlive()) {
            throw new IllegalArgumentException("a buffer is closed");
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
        engine.set(null);
        guarded.clear();
    }

    @SuppressWarnings("restricted")
    private void guard(MemorySegment segment) {
        MemorySegment.Scope scope = segment.scope();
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
        Engine live = engine.get();
        if (live != null) {
            live.locked(() -> {
                if (guarded.remove(scope) != null && live.hasOperations()) {
                    live.groups.all().forEach(group -> group.onScopeClosed(scope));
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

    /** Disjoint address ranges, as their sorted bounds. */
    private static final class Ranges {
        private long[] starts = {};
        private long[] ends = {};

        boolean covers(long start, long end) {
            int found = Arrays.binarySearch(starts, start);
            int index = found >= 0 ? found : -found - 2;
            return index >= 0 && end <= ends[index];
        }

        void add(long start, long end) {
            int first = 0;
            while (first < starts.length && ends[first] < start) {
                first++;
            }
            int past = first;
            while (past < starts.length && starts[past] <= end) {
                past++;
            }
            boolean merges = past > first;
            starts = splice(starts, first, past, merges ? Math.min(start, starts[first]) : start);
            ends = splice(ends, first, past, merges ? Math.max(end, ends[past - 1]) : end);
        }

        private static long[] splice(long[] old, int from, int to, long replacement) {
            long[] spliced = Arrays.copyOf(old, old.length - (to - from) + 1);
            spliced[from] = replacement;
            System.arraycopy(old, to, spliced, from + 1, old.length - to);
            return spliced;
        }
    }
}
