package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.fabric.FabricEndpoint.Destination;

/**
 * The frames to one peer that it has yet to acknowledge. They are kept so that a new endpoint can send them again: headers and
 * short payloads in a ring, long payloads where they are.
 */
final class SendWindow {
    static final int FRAMES = 128;
    static final int LONG_FRAMES = 4;

    /** How many sends to one peer the provider may hold, so that a frozen peer cannot use up its queue. */
    static final int OPERATIONS = 8;

    private final FabricMemory memory;
    private final long ring;
    private final int ownRank;
    private final KeptFrame[] frames = new KeptFrame[FRAMES];

    // Counts of frames: retired <= passed <= posted <= written, and retired <= acknowledged <= posted.
    private long written;
    private long posted;
    private long passed;
    private long acknowledged;
    private long retired;

    /** Whether the next frame to post is a long one whose header has gone. */
    private boolean headerPosted;

    /** Where the ring is next written, counting all its laps. */
    private long head;

    private int longFrames;
    private int operations;

    SendWindow(FabricMemory memory, long ring, int ownRank) {
        this.memory = memory;
        this.ring = ring;
        this.ownRank = ownRank;
    }

    /** The channel on which a frame's long payload travels. */
    static long channel(int source, long number) {
        return 1 + (long) source * FRAMES + number % FRAMES;
    }

    boolean add(Frame frame, Memory payload, long offset) {
        boolean isLong = frame.length > memory.shortBytes;
        int room = memory.roomFor(frame.length);
        long start = retired == written ? 0 : head;
        long untilEnd = memory.ringBytes - start % memory.ringBytes;
        start += untilEnd < room ? untilEnd : 0;
        if (written - retired == FRAMES
                || (isLong && longFrames == LONG_FRAMES)
                || (retired < written && start + room - at(retired).start > memory.ringBytes)) {
            return false;
        }
        if (at(written) == null) {
            frames[(int) (written % FRAMES)] = new KeptFrame();
        }
        KeptFrame next = at(written);
        next.start = start;
        next.message = ring + start % memory.ringBytes;
        next.length = frame.length;
        next.payload = 0;
        if (!isLong) {
            payload.copyTo(offset, next.message + FabricHeader.BYTES, frame.length);
        } else if (payload.suitsDriver(frame.length)) {
            next.payload = payload.address() + offset;
        } else {
            next.moveToSlab(payload, offset);
        }
        Words.put(next.message, frame.kindAndLength() | (long) ownRank << Integer.SIZE);
        frame.writeWords(next.message);
        Words.put(next.message + FabricHeader.NUMBER, written);
        head = start + room;
        longFrames += isLong ? 1 : 0;
        written++;
        return true;
    }

    private KeptFrame at(long number) {
        return frames[(int) (number % FRAMES)];
    }

    /** Hands the provider as many frames as it takes. Returns whether a header went, which acknowledges {@code delivered}. */
    boolean post(FabricEndpoint endpoint, Destination to, long delivered) {
        boolean told = false;
        while (posted < written && operations < OPERATIONS) {
            KeptFrame next = at(posted);
            if (headerPosted ? !next.postPayload(endpoint, to) : !next.postHeader(endpoint, to, delivered)) {
                break;
            }
            told |= !headerPosted;
            headerPosted = !headerPosted && next.payload != 0;
            posted += headerPosted ? 0 : 1;
        }
        return told;
    }

    /** Returns false if the peer claims frames that were never written. */
    boolean acknowledge(long delivered) {
        if (delivered > written) {
            return false;
        }
        acknowledged = Math.max(acknowledged, delivered);
        if (posted < acknowledged) {
            posted = acknowledged;
            headerPosted = false;
        }
        return true;
    }

    /** Lets go of what has gone. With {@code wipe}, the ring keeps no bytes of it. */
    void retire(boolean wipe) {
        while (passed < posted && at(passed).unfinished == 0 && (at(passed).payload == 0 || passed < acknowledged)) {
            passed++;
        }
        for (; retired < Math.min(passed, acknowledged); retired++) {
            KeptFrame done = at(retired);
            done.slab = memory.giveBack(done.slab);
            longFrames -= done.payload == 0 ? 0 : 1;
            if (wipe) {
                Memory.NATIVE.asSlice(done.message, memory.roomFor(done.length)).fill((byte) 0);
            }
        }
    }

    long written() {
        return written;
    }

    long passed() {
        return passed;
    }

    long acknowledged() {
        return acknowledged;
    }

    boolean hasUnposted() {
        return posted < written;
    }

    /** Whether the provider or the peer may be reading a caller's memory. */
    boolean exposesCaller() {
        for (long number = passed; number < posted; number++) {
            if (at(number).isCallers() && at(number).unfinished > 0) {
                return true;
            }
        }
        return false;
    }

    /** Needs {@link #exposesCaller} to be false. */
    void copyCallers() {
        for (long number = Math.max(passed, acknowledged); number < written; number++) {
            if (at(number).isCallers()) {
                at(number).moveToSlab(Memory.ANYWHERE, at(number).payload);
            }
        }
    }

    /** Starts again from the first frame that is not acknowledged, as the endpoint has closed. */
    void rewind() {
        for (long number = retired; number < written; number++) {
            at(number).unfinished = 0;
        }
        posted = acknowledged;
        passed = acknowledged;
        headerPosted = false;
        operations = 0;
    }

    /** One frame. These are recycled. */
    private final class KeptFrame implements FabricEndpoint.EndListener {
        long start;
        long message;
        int length;

        /** Where a long payload is; zero for a short one. */
        long payload;

        long slab;

        /** How many of its sends the provider holds. */
        int unfinished;

        boolean isCallers() {
            return payload != 0 && slab == 0;
        }

        void moveToSlab(Memory from, long offset) {
            long room = memory.borrow();
            from.copyTo(offset, room, length);
            slab = room;
            payload = room;
        }

        boolean postHeader(FabricEndpoint endpoint, Destination to, long delivered) {
            Words.put(message + FabricHeader.ACKNOWLEDGED, delivered);
            int bytes = FabricHeader.BYTES + (payload == 0 ? length : 0);
            return endpoint.injects(bytes)
                    ? endpoint.inject(to, message, bytes)
                    : count(endpoint.send(to, 0, message, bytes, this));
        }

        boolean postPayload(FabricEndpoint endpoint, Destination to) {
            try {
                return count(endpoint.send(to, channel(ownRank, posted), payload, length, this));
            } catch (CommException unregistered) {
                if (!isCallers()) {
                    throw unregistered;
                }
                // A card cannot pin every kind of memory.
                moveToSlab(Memory.ANYWHERE, payload);
                return postPayload(endpoint, to);
            }
        }

        private boolean count(boolean started) {
            unfinished += started ? 1 : 0;
            operations += started ? 1 : 0;
            return started;
        }

        /** One of its sends has ended. */
        @Override
        public void onEnded(long bytes) {
            unfinished--;
            operations--;
        }
    }
}
