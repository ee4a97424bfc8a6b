package io.p2pcomm.internal.trace;

import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A rank's record as it is found on disk, whole or not.
 *
 * @param written how many entries the rank has written, including those that were overwritten
 * @param dropped how many came faster than it could write them
 * @param clockOffset what turns its times into nanoseconds since 1970 by rank 0's clock
 * @param closed whether the rank ended it in good order
 */
public record TraceRecord(Path path, TraceHeader header, long written, long dropped, long clockOffset, boolean closed) {
    /** Takes entries as they are read. */
    public interface EntrySink {
        void accept(TraceEntry entry) throws IOException;
    }

    /** Reads all but the entries. The exception's message says what is wrong with the file. */
    public static TraceRecord open(Path path) throws IOException {
        ByteBuffer start;
        try (InputStream in = Files.newInputStream(path)) {
            start = ByteBuffer.wrap(in.readNBytes(TraceFormat.ENTRIES_AT));
        }
        if (start.limit() < TraceFormat.ENTRIES_AT) {
            throw new IOException("it ends in its header");
        }
        if (start.getLong() != TraceFormat.MAGIC) {
            throw new IOException("it is not a trace record");
        }
        long version = start.getLong();
        if (version != TraceFormat.VERSION) {
            throw new IOException("it has version " + version + " of the format, and this release reads version "
                    + TraceFormat.VERSION);
        }
        long[] state = new long[TraceFormat.SLOT_WORDS];
        TraceHeader header =
                TraceHeader.decode(start.slice(TraceFormat.HEADER_AT, TraceFormat.ENTRIES_AT - TraceFormat.HEADER_AT));
        if (!readSlot(start.position(TraceFormat.STATE_AT), state, -1)
                || state[0] < 0
                || header.capacity() <= 0
                || header.size() > Character.MAX_VALUE
                || header.rank() < 0
                || header.rank() >= header.size()) {
            throw new IOException("its header is damaged");
        }
        return new TraceRecord(path, header, state[0], state[1], state[2], state[3] != 0);
    }

    public long overwritten() {
        return Math.max(0, written - header.capacity());
    }

    /** Passes on each sound entry, oldest first, and returns how many are damaged or cut off. */
    public long read(EntrySink entries) throws IOException {
        long kept = written - overwritten();
        long oldest = overwritten() % header.capacity();
        return kept - read(overwritten(), kept - oldest, entries) - read(written - oldest, oldest, entries);
    }

    private long read(long first, long slots, EntrySink entries) throws IOException {
        long sound = 0;
        ByteBuffer slot = ByteBuffer.allocate(TraceFormat.SLOT_BYTES);
        long[] words = new long[TraceFormat.SLOT_WORDS];
        try (SeekableByteChannel file = Files.newByteChannel(path)) {
            file.position(TraceFormat.ENTRIES_AT + first % header.capacity() * TraceFormat.SLOT_BYTES);
            InputStream in = new BufferedInputStream(Channels.newInputStream(file));
            for (long i = 0; i < slots && in.readNBytes(slot.array(), 0, slot.capacity()) == slot.capacity(); i++) {
                boolean intact = readSlot(slot.clear(), words, first + i);
                TraceEntry entry = new TraceEntry(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
                if (intact && entry.fits(header)) {
                    entries.accept(entry);
                    sound++;
                }
            }
        }
        return sound;
    }

    private static boolean readSlot(ByteBuffer from, long[] words, long number) {
        from.asLongBuffer().get(words);
        return words[TraceFormat.SLOT_WORDS - 1] == TraceFormat.checksum(words, 0, number);
    }
}
