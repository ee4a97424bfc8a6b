package io.p2pcomm.internal.engine.call;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Finds the calls in flight that use an arena's memory, without a search of all the others. Most calls end before any
 * arena is closed, so a call only takes a place in an array, and is filed by its arenas when one is. Needs the rank's lock.
 */
final class BufferUsers {
    private @Nullable GroupCall[] unfiled = new GroupCall[4];
    private int unfiledCount;
    private final IdentityHashMap<MemorySegment.Scope, Set<GroupCall>> byScope = new IdentityHashMap<>();

    @SuppressWarnings("ReferenceEquality") // The comparison only spares a store.
    void add(GroupCall call) {
        if (unfiledCount == unfiled.length) {
            unfiled = Arrays.copyOf(unfiled, 2 * unfiledCount);
        }
        if (unfiled[unfiledCount] != call) {
            unfiled[unfiledCount] = call;
        }
        call.unfiledAt = unfiledCount++;
    }

    /** It may be repeated. */
    @SuppressWarnings("ReferenceEquality")
    void remove(GroupCall call) {
        int at = call.unfiledAt;
        if (at >= unfiledCount || unfiled[at] != call) {
            unfile(call);
            return;
        }
        GroupCall last = Objects.requireNonNull(unfiled[--unfiledCount]);
        if (last != call) {
            unfiled[at] = last;
            last.unfiledAt = at;
        }
        // A blocking collective stays for the next, which is the same object. It holds nothing of the caller's by then.
        if (last != call || !(call instanceof Collective && call.isBlocking())) {
            unfiled[unfiledCount] = null;
        }
    }

    List<GroupCall> of(MemorySegment.Scope scope) {
        for (int i = 0; i < unfiledCount; i++) {
            file(Objects.requireNonNull(unfiled[i]));
        }
        Arrays.fill(unfiled, 0, unfiledCount, null);
        unfiledCount = 0;
        return List.copyOf(byScope.getOrDefault(scope, Set.of()));
    }

    private void file(GroupCall call) {
        List<MemorySegment.Scope> scopes = call.nativeScopes();
        call.filedUnder = scopes;
        scopes.forEach(scope ->
                byScope.computeIfAbsent(scope, _ -> new LinkedHashSet<>(2)).add(call));
    }

    private void unfile(GroupCall call) {
        for (MemorySegment.Scope scope : call.filedUnder) {
            Set<GroupCall> users = byScope.get(scope);
            if (users != null && users.remove(call) && users.isEmpty()) {
                byScope.remove(scope);
            }
        }
        call.filedUnder = List.of();
    }
}
