package io.p2pcomm.internal.message;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Finds transfers by the ids that travel in frames, without allocating. An id is a slot and a serial number, so a late
 * frame for a cancelled transfer finds nothing.
 */
final class IdTable<T extends Transfer> {
    private final List<@Nullable T> slots = new ArrayList<>(0);
    private int[] freeSlots = new int[0];
    private int freeCount;
    private int serial;

    void add(T transfer) {
        int slot = freeCount > 0 ? freeSlots[--freeCount] : slots.size();
        if (slot == slots.size()) {
            slots.add(transfer);
        } else {
            slots.set(slot, transfer);
        }
        transfer.id = (long) ++serial << Integer.SIZE | slot;
    }

    @Nullable
    T find(long id) {
        int slot = (int) id;
        T transfer = slot >= 0 && slot < slots.size() ? slots.get(slot) : null;
        return transfer != null && transfer.id == id ? transfer : null;
    }

    void remove(T transfer) {
        if (freeCount == freeSlots.length) {
            freeSlots = Arrays.copyOf(freeSlots, 2 * freeCount + 4);
        }
        freeSlots[freeCount++] = (int) transfer.id;
        slots.set((int) transfer.id, null);
        transfer.id = Transfer.NO_ID;
    }
}
