package io.p2pcomm.internal.transport.shm;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import java.util.function.LongSupplier;

/** Copies payloads into a hub's slots, each with the kind of store that a {@link StoreChoice} finds cheaper. */
final class SlotWriter {
    /** While messages are lent, one in so many is pushed all the same, or no store would ever be timed. */
    private static final int PUSH_EVERY = 32;

    private final NativeLoops loops;
    private final LongSupplier clock;

    /** One for each power of two, as the cost of a byte depends on the length. */
    private final StoreChoice[] choices = new StoreChoice[Integer.SIZE];

    private long loans;

    SlotWriter(NativeLoops loops, LongSupplier clock) {
        this.loops = loops;
        this.clock = clock;
        for (int i = 0; i < choices.length; i++) {
            choices[i] = new StoreChoice();
        }
    }

    void write(Memory payload, long offset, long slotAddress, int length) {
        if (!loops.reaches(payload)) {
            payload.copyTo(offset, slotAddress, length);
            return;
        }
        StoreChoice choice = choiceFor(length);
        boolean streams = choice.next();
        boolean timed = choice.isTimed();
        long start = timed ? clock.getAsLong() : 0;
        if (streams) {
            loops.stream(payload, offset, slotAddress, length);
        } else {
            loops.copy(payload, offset, Memory.ANYWHERE, slotAddress, length);
        }
        if (timed) {
            choice.record(streams, clock.getAsLong() - start, length);
        }
    }

    /** Whether a message that could be lent should go through slots of this length. Where plain stores are slow, so are a borrower's loads. */
    boolean prefersPush(int length) {
        return loops.isPresent() && (choiceFor(length).prefersStreaming() || ++loans % PUSH_EVERY == 0);
    }

    private StoreChoice choiceFor(int length) {
        return choices[Integer.numberOfLeadingZeros(length)];
    }
}
