package io.p2pcomm.internal.transport;

import io.p2pcomm.internal.memory.Words;

/**
 * A frame's header. One is reused for every frame that a link reads or a rank writes, so nobody keeps a reference.
 *
 * <pre>
 *  0      1        4          8         16    24          32      40
 *  | kind | length | (link's) | context | tag | signature | count | payload...
 * </pre>
 *
 * All little-endian. The words are named for what a message keeps in them; other kinds use them as they document.
 */
public final class Frame {
    public static final int HEADER_BYTES = 40;

    /** The longest payload that any link carries in one frame. */
    public static final int MAX_PAYLOAD = 1 << 20;

    /** A kind that links may use between themselves, so the layers above never send it. */
    public static final int LINK_KIND = 31;

    public int kind;
    public int length;
    public long context;
    public long tag;
    public long signature;
    public long count;

    public Frame set(int kind, int length, long context, long tag, long signature, long count) {
        this.kind = kind;
        this.length = length;
        this.context = context;
        this.tag = tag;
        this.signature = signature;
        this.count = count;
        return this;
    }

    public Frame copy() {
        return new Frame().set(kind, length, context, tag, signature, count);
    }

    /** Writes all of the header but its first word. */
    public void writeWords(long address) {
        Words.put(address + 8, context);
        Words.put(address + 16, tag);
        Words.put(address + 24, signature);
        Words.put(address + 32, count);
    }

    /** Whether {@link #writeWords} would change nothing. */
    public boolean equalsWordsAt(long address) {
        return ((Words.get(address + 8) ^ context)
                        | (Words.get(address + 16) ^ tag)
                        | (Words.get(address + 24) ^ signature)
                        | (Words.get(address + 32) ^ count))
                == 0;
    }

    /** The low half of the first word. */
    public long kindAndLength() {
        return kind | (long) length << 8;
    }

    public static int lengthIn(long firstWord) {
        return (int) firstWord >>> 8;
    }

    /** Reads the header whose first word is already known. */
    public void read(long firstWord, long address) {
        set(
                (int) firstWord & 0xff,
                lengthIn(firstWord),
                Words.get(address + 8),
                Words.get(address + 16),
                Words.get(address + 24),
                Words.get(address + 32));
    }
}
