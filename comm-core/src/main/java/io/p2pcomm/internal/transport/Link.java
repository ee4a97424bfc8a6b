package io.p2pcomm.internal.transport;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import org.jspecify.annotations.Nullable;

/** An ordered, bounded pipe of frames to one peer and back. Nothing blocks, and every call needs the rank's lock. */
public interface Link {
    /** For {@link #write}: the payload goes to nobody else. */
    long UNIQUE = 0;

    /** More than a ring holds, so that one {@link #drain} empties it, yet finite against a sender that never pauses. */
    int DRAIN_FRAMES = 128;

    String name();

    /** How many TCP connections carry the frames. */
    default int connections() {
        return 0;
    }

    /** The longest payload that {@link #write} takes; a multiple of every element size. */
    int maxPayload();

    /** The best length for the first of a message's frames, if it has several. */
    default int firstPayload() {
        return maxPayload();
    }

    /** Starts handing incoming frames to the sink. */
    void open(FrameSink sink);

    /**
     * Takes a frame with {@code frame.length} bytes of host memory, or returns false if there is no room for now.
     *
     * @param content writes with equal content and offset carry the same bytes, which links may then share
     */
    boolean write(Frame frame, Memory payload, long offset, long content);

    /** Writes a frame without payload on each of the link's connections that has room for it. */
    default void heartbeat(Frame frame) {
        write(frame, Memory.EMPTY, 0, UNIQUE);
    }

    /** Delivers one frame, if one has come. A link that its {@link Poller} drives has none to deliver here. */
    default boolean poll() {
        return false;
    }

    /** Delivers the frames that have come, up to a limit, and returns how many. */
    default int drain() {
        int read = 0;
        while (read < DRAIN_FRAMES && poll()) {
            read++;
        }
        return read;
    }

    /** Whether frames arrive, and written ones leave, only while the rank polls its {@link Poller}. */
    default boolean needsPoller() {
        return false;
    }

    /** A mark for all that was written so far. */
    default long mark() {
        return 0;
    }

    /** Whether all up to the mark has left, so that its payloads are no longer read. */
    default boolean passed(long mark) {
        return true;
    }

    /** Whether the frames that have {@link #passed} would reach the peer even if this process ended now. */
    default boolean wouldSurviveExit() {
        return true;
    }

    /** Stops reading the payloads that were written, at once. Their frames still go out whole. */
    default void copyUnsent() {}

    /** Whether the link can put a payload straight into this native memory, if {@link FrameSink#landing} says so. */
    default boolean mayLandIn(Memory memory, int length) {
        return true;
    }

    /** Stops writing to the address that {@link FrameSink#landing} last gave. */
    default void abandonLanding() {}

    /** The ring of shared memory that short frames travel in, if this link has one. */
    default @Nullable SharedRing ring() {
        return null;
    }

    /** The peer's memory, if it is a process on this host that can lend it. */
    default @Nullable PeerMemory peerMemory() {
        return null;
    }

    /** Whether the peer can map a block of this rank's, as part of its {@link #peerMemory}. */
    default boolean peerCanMap(SharedBlock block) {
        return false;
    }

    /** Whether a message of this size, which the peer could copy from its place, is better written to the link now. */
    default boolean prefersPush(long bytes) {
        return false;
    }

    /** Takes back what this rank has set aside for a peer that it gives up on. The peer may still be running. */
    default void sever() {}

    /** Lets go of all that the link holds. The peer sees the end of the stream, if this link has one. */
    void close();
}
