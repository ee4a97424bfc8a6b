package io.p2pcomm.internal.engine.group;

import java.util.BitSet;

/**
 * Where a group comes from. Ranks derive a new group's context from this alone, and so agree on it without a word.
 *
 * @param splitSequence for a split, the parent's collective that made it
 */
@SuppressWarnings("EnumOrdinal") // The order is part of the wire format.
public record Lineage(Origin origin, long context, long splitSequence) {
    /** The group of the whole job. */
    public static final Lineage WORLD = new Lineage(Origin.JOINING, 0, -1);

    public enum Origin {
        JOINING,
        SPLIT,
        /** It carries one of its parent's fences among some of the ranks, and so shares its parent's failure. */
        SUBSET,
        SHRINK
    }

    public static Lineage split(long parentContext, long sequence, int color) {
        return new Lineage(Origin.SPLIT, derive(parentContext, Origin.SPLIT, sequence, color), sequence);
    }

    /** For a set of ranks' fence of this number. */
    public static Lineage subset(long parentContext, BitSet ranks, long fence) {
        long ofSet = derive(parentContext, Origin.SUBSET, ranks.toLongArray());
        return new Lineage(Origin.SUBSET, derive(ofSet, Origin.SUBSET, fence), -1);
    }

    public static Lineage shrink(long oldContext, BitSet survivors) {
        return new Lineage(Origin.SHRINK, derive(oldContext, Origin.SHRINK, survivors.toLongArray()), -1);
    }

    /**
     * Hashes to 63 bits; the lowest tells a group's two mailboxes apart. The origin and the number of parts go in first,
     * so that no two groups hash the same words.
     */
    private static long derive(long parentContext, Origin origin, long... parts) {
        long hash = mix(parentContext, (long) origin.ordinal() << 32 | parts.length);
        for (long part : parts) {
            hash = mix(hash, part);
        }
        return hash & ~1L;
    }

    private static long mix(long hash, long word) {
        long mixed = (hash ^ word) * 0x9E3779B97F4A7C15L + 1;
        mixed = (mixed ^ mixed >>> 30) * 0xBF58476D1CE4E5B9L;
        mixed = (mixed ^ mixed >>> 27) * 0x94D049BB133111EBL;
        return mixed ^ mixed >>> 31;
    }
}
