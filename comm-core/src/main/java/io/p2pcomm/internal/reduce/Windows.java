package io.p2pcomm.internal.reduce;

import io.p2pcomm.internal.memory.Memory;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * Typed buffers over the address space, kept so that reaching an address through one allocates nothing. A window starts
 * at a multiple of the spacing, in step with the address if that is misaligned, and holds any run that starts in it.
 */
final class Windows<B extends Buffer> {
    private static final long SPACING = 1 << 30;
    private static final int SLOTS = 16;

    static final long MAX_RUN_BYTES = SPACING / 2;

    private final int shift;
    private final Function<ByteBuffer, B> view;
    private final long[] starts = new long[SLOTS];
    private final List<B> windows = new ArrayList<>();
    private int nextSlot;

    Windows(int elementBytes, Function<ByteBuffer, B> view) {
        this.view = view;
        shift = Integer.numberOfTrailingZeros(elementBytes);
    }

    B around(long address) {
        long start = address - ((long) index(address) << shift);
        for (int slot = 0; slot < windows.size(); slot++) {
            if (starts[slot] == start) {
                return windows.get(slot);
            }
        }
        B window = view.apply(Memory.NATIVE
                .asSlice(start, SPACING + MAX_RUN_BYTES)
                .asByteBuffer()
                .order(ByteOrder.nativeOrder()));
        if (windows.size() < SLOTS) {
            windows.add(window);
        } else {
            windows.set(nextSlot, window);
        }
        starts[nextSlot] = start;
        nextSlot = (nextSlot + 1) % SLOTS;
        return window;
    }

    /** Where an address lies in its window, in elements. */
    int index(long address) {
        return (int) (address & (SPACING - 1)) >> shift;
    }
}
