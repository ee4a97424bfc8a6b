package io.p2pcomm.internal.message.staging;

import io.p2pcomm.internal.memory.Memory;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** A fixed run of pinned or device memory, lent out in equal chunks. */
final class StagingPool {
    private final Memory memory;
    private final ArrayDeque<Memory> free = new ArrayDeque<>();

    StagingPool(Memory memory, int chunkBytes) {
        this.memory = memory;
        for (long at = 0; at < memory.bytes(); at += chunkBytes) {
            free.add(memory.slice(at, chunkBytes));
        }
    }

    Memory memory() {
        return memory;
    }

    boolean hasFree() {
        return !free.isEmpty();
    }

    @Nullable
    Memory take() {
        return free.poll();
    }

    void giveBack(Memory chunk) {
        free.push(chunk);
    }
}
