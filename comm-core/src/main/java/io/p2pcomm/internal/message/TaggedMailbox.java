package io.p2pcomm.internal.message;

import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Matches point-to-point messages. A message takes the oldest receive with its tag that accepts its source, and a
 * receive takes the oldest such message.
 *
 * <p>No step searches what is waiting. Each pair of a tag and a source has a lane of its own, and so has each pair of a
 * tag and a set of sources. Only the heads of lanes are compared.
 */
public final class TaggedMailbox extends Mailbox {
    private final Map<LaneKey, Lane> lanes = new HashMap<>();

    /** The receives from several sources, by tag and then by their set of sources. */
    private final Map<Long, Map<BitSet, Lane>> wildcards = new HashMap<>();

    /** The lane that was used last. It alone stays in the map while empty, so a repeated exchange allocates nothing. */
    private @Nullable Lane recent;

    /** Numbers receives and messages in the order they come. */
    private long clock;

    /** By source, how many waiting receives accept it. All of a rank's tagged mailboxes count in one array. */
    private final int[] receivesBySource;

    TaggedMailbox(long context, int[] receivesBySource) {
        super(context);
        this.receivesBySource = receivesBySource;
    }

    @Override
    public @Nullable Envelope post(Posting posting, long tag) {
        BitSet sources = posting.sources;
        Lane lane = sources == null ? open(posting.source, tag) : withOldestMessage(sources, tag);
        Envelope kept = lane == null ? null : lane.takeMessage();
        if (kept != null) {
            return kept;
        }
        if (lane == null) {
            lane = wildcards
                    .computeIfAbsent(tag, _ -> new HashMap<>())
                    .computeIfAbsent(sources, _ -> new Lane(new LaneKey(posting.source, tag)));
        }
        posting.tag = tag;
        posting.order = clock++;
        lane.add(posting);
        count(posting, 1);
        return null;
    }

    private void count(Posting posting, int change) {
        BitSet sources = posting.sources;
        if (sources == null) {
            receivesBySource[posting.source] += change;
            return;
        }
        for (int source = sources.nextSetBit(0); source >= 0; source = sources.nextSetBit(source + 1)) {
            receivesBySource[source] += change;
        }
    }

    @Override
    public @Nullable Posting peek(int source, long tag) {
        Posting oldest = open(source, tag).firstPosted;
        Map<BitSet, Lane> bySources = wildcards.isEmpty() ? null : wildcards.get(tag);
        if (bySources != null) {
            for (Lane lane : bySources.values()) {
                Posting first = lane.firstPosted;
                if (first != null && first.accepts(source) && (oldest == null || first.order < oldest.order)) {
                    oldest = first;
                }
            }
        }
        return oldest;
    }

    /** The oldest message that is kept from this source with this tag. */
    public @Nullable Envelope oldest(int source, long tag) {
        return open(source, tag).firstKept;
    }

    /** Whether no message with this source and tag is kept here, and no receive waits for one. */
    public boolean isClear(int source, long tag) {
        if (lanes.size() > 1 || !wildcards.isEmpty()) {
            return open(source, tag).firstKept == null && peek(source, tag) == null;
        }
        // The only lane may be another's. Opening this one would allocate for every new tag.
        Lane only = recent;
        return only == null || only.isEmpty() || only.key.source != source || only.key.tag != tag;
    }

    @Override
    public @Nullable Posting match(int source, long tag) {
        Posting oldest = peek(source, tag);
        if (oldest != null) {
            withdraw(oldest);
        }
        return oldest;
    }

    @Override
    public void keep(Envelope envelope) {
        envelope.order = clock++;
        open(envelope.source, envelope.tag).add(envelope);
    }

    @Override
    public void withdraw(Posting posting) {
        count(posting, -1);
        if (posting.sources == null) {
            open(posting.source, posting.tag).remove(posting);
            return;
        }
        Map<BitSet, Lane> bySources = Objects.requireNonNull(wildcards.get(posting.tag));
        Lane lane = Objects.requireNonNull(bySources.get(posting.sources));
        lane.remove(posting);
        if (lane.isEmpty()) {
            bySources.remove(posting.sources);
            if (bySources.isEmpty()) {
                wildcards.remove(posting.tag);
            }
        }
    }

    @Override
    void dropAll(Consumer<Envelope> dropped) {
        for (Lane lane : lanes.values()) {
            for (Envelope kept = lane.takeMessage(); kept != null; kept = lane.takeMessage()) {
                dropped.accept(kept);
            }
        }
    }

    /** How many lanes take up memory. */
    int laneCount() {
        return lanes.size() + wildcards.values().stream().mapToInt(Map::size).sum();
    }

    /** Returns the lane of a source and a tag, and makes it the {@link #recent} one. */
    private Lane open(int source, long tag) {
        Lane lane = recent;
        if (lane != null && lane.key.source == source && lane.key.tag == tag) {
            return lane;
        }
        if (lane != null && lane.isEmpty()) {
            lanes.remove(lane.key);
        }
        lane = lanes.computeIfAbsent(new LaneKey(source, tag), Lane::new);
        recent = lane;
        return lane;
    }

    private @Nullable Lane withOldestMessage(BitSet sources, long tag) {
        Envelope oldest = null;
        for (int source = sources.nextSetBit(0); source >= 0; source = sources.nextSetBit(source + 1)) {
            Lane lane = lanes.get(new LaneKey(source, tag));
            Envelope first = lane == null ? null : lane.firstKept;
            if (first != null && (oldest == null || first.order < oldest.order)) {
                oldest = first;
            }
        }
        return oldest == null ? null : open(oldest.source, tag);
    }

    private record LaneKey(int source, long tag) {
        // A record's own two methods are linked at their first call, which would delay a job's first message.
        @Override
        public boolean equals(@Nullable Object other) {
            return other instanceof LaneKey key && key.source == source && key.tag == tag;
        }

        @Override
        public int hashCode() {
            return Long.hashCode(tag * 0x9E37_79B9_7F4A_7C15L + source);
        }
    }

    /** Waiting receives and kept messages, each oldest first. */
    private static final class Lane {
        final LaneKey key;

        @Nullable
        Posting firstPosted;

        @Nullable
        Envelope firstKept;

        private @Nullable Posting lastPosted;
        private @Nullable Envelope lastKept;

        Lane(LaneKey key) {
            this.key = key;
        }

        boolean isEmpty() {
            return firstPosted == null && firstKept == null;
        }

        void add(Posting posting) {
            posting.previous = lastPosted;
            if (lastPosted == null) {
                firstPosted = posting;
            } else {
                lastPosted.next = posting;
            }
            lastPosted = posting;
        }

        void remove(Posting posting) {
            if (posting.previous == null) {
                firstPosted = posting.next;
            } else {
                posting.previous.next = posting.next;
            }
            if (posting.next == null) {
                lastPosted = posting.previous;
            } else {
                posting.next.previous = posting.previous;
            }
            posting.previous = null;
            posting.next = null;
        }

        void add(Envelope envelope) {
            if (lastKept == null) {
                firstKept = envelope;
            } else {
                lastKept.next = envelope;
            }
            lastKept = envelope;
        }

        @Nullable
        Envelope takeMessage() {
            Envelope first = firstKept;
            if (first != null) {
                firstKept = first.next;
                first.next = null;
                if (firstKept == null) {
                    lastKept = null;
                }
            }
            return first;
        }
    }
}
