package io.p2pcomm.internal.message;

import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Point-to-point matching: by tag, then the oldest receive that accepts the source, or the oldest message it accepts. */
final class TaggedMailbox extends Mailbox {
    private final Map<Long, ArrayDeque<Receive>> posted = new HashMap<>();
    private final Map<Long, ArrayDeque<Envelope>> kept = new HashMap<>();

    TaggedMailbox(long context) {
        super(context);
    }

    @Override
    @Nullable
    Envelope post(Receive receive) {
        Envelope envelope = removeFirst(kept, receive.tag, candidate -> receive.accepts(candidate.source));
        if (envelope == null) {
            posted.computeIfAbsent(receive.tag, _ -> new ArrayDeque<>(2)).add(receive);
        }
        return envelope;
    }

    @Override
    @Nullable
    Receive peek(int source, long tag) {
        ArrayDeque<Receive> receives = posted.get(tag);
        if (receives != null) {
            for (Receive receive : receives) {
                if (receive.accepts(source)) {
                    return receive;
                }
            }
        }
        return null;
    }

    @Override
    @Nullable
    Receive match(int source, long tag) {
        return removeFirst(posted, tag, receive -> receive.accepts(source));
    }

    @Override
    void keep(Envelope envelope) {
        kept.computeIfAbsent(envelope.tag, _ -> new ArrayDeque<>(2)).add(envelope);
    }

    @Override
    void withdraw(Receive receive) {
        removeFirst(posted, receive.tag, candidate -> candidate == receive);
    }

    @Override
    void dropAll(Consumer<Envelope> dropped) {
        kept.values().forEach(envelopes -> envelopes.forEach(dropped));
        kept.clear();
    }

    private static <T> @Nullable T removeFirst(Map<Long, ArrayDeque<T>> byTag, long tag, Predicate<T> wanted) {
        ArrayDeque<T> queue = byTag.get(tag);
        if (queue == null) {
            return null;
        }
        for (Iterator<T> items = queue.iterator(); items.hasNext(); ) {
            T item = items.next();
            if (wanted.test(item)) {
                items.remove();
                if (queue.isEmpty()) {
                    byTag.remove(tag);
                }
                return item;
            }
        }
        return null;
    }
}
