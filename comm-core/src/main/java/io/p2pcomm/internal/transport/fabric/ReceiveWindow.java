package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import java.util.HashMap;
import java.util.Map;

/**
 * Delivers the frames from one peer, each once and in order. A provider matches messages in order, but a short one may be complete
 * before a longer one that came first.
 */
final class ReceiveWindow implements FabricEndpoint.EndListener {
    private record Early(Frame frame, Memory payload) {}

    private final FabricMemory memory;
    private final int source;
    private final FrameSink sink;
    private final Runnable onWork;
    private final Frame incoming = new Frame();
    private final Map<Long, Early> early = new HashMap<>();
    private long delivered;

    /** How much of the peer's ring and window the frames take that it has not been told about. */
    private long untoldBytes;

    private long untoldFrames;

    /** The long frame whose payload is awaited. Its header may come again, through a new endpoint. */
    private final Frame landing = new Frame();

    private PayloadState state = PayloadState.NONE;

    /** Whether the sink gave that payload a place, and the place itself unless that was abandoned. */
    private boolean lands;

    private long target;
    private long slab;

    private enum PayloadState {
        NONE,
        AWAITS_HEADER,
        TO_POST,
        POSTED
    }

    ReceiveWindow(FabricMemory memory, int source, FrameSink sink, Runnable onWork) {
        this.memory = memory;
        this.source = source;
        this.sink = sink;
        this.onWork = onWork;
    }

    /** Takes a message that has a frame. Returns false if it makes no sense. */
    boolean onMessage(long number, long address, long bytes) {
        incoming.read(Words.get(address), address);
        int inline = incoming.length > memory.shortBytes ? 0 : incoming.length;
        if (number < delivered
                || number - delivered >= SendWindow.FRAMES
                || incoming.length > memory.longBytes
                || bytes != FabricHeader.BYTES + inline) {
            return false;
        }
        if (number == delivered) {
            take(incoming, Memory.ANYWHERE, address + FabricHeader.BYTES);
            takeEarly();
        } else {
            // A copy, since all peers share the slots.
            Memory kept = Memory.of(Memory.ANYWHERE.toByteArray(address + FabricHeader.BYTES, inline));
            early.put(number, new Early(incoming.copy(), kept));
        }
        return true;
    }

    private void takeEarly() {
        for (Early next; !early.isEmpty() && (next = early.remove(delivered)) != null; ) {
            take(next.frame, next.payload, 0);
        }
    }

    private void take(Frame frame, Memory payload, long offset) {
        if (frame.length <= memory.shortBytes) {
            countDelivered(memory.roomFor(frame.length));
            if (frame.kind != FabricHeader.TRIAL) {
                sink.onFrame(frame, payload, offset);
            }
        } else if (state == PayloadState.NONE) {
            landing.set(frame.kind, frame.length, frame.context, frame.tag, frame.signature, frame.count);
            state = PayloadState.TO_POST;
            target = sink.landing(landing);
            lands = target != FrameSink.NOWHERE;
        } else if (state == PayloadState.AWAITS_HEADER) {
            state = PayloadState.TO_POST;
        }
        if (state == PayloadState.TO_POST || owesAcknowledgement()) {
            onWork.run();
        }
    }

    private void countDelivered(long ringBytes) {
        delivered++;
        untoldFrames++;
        untoldBytes += ringBytes;
    }

    /** Asks the provider for the awaited payload. Returns false if this has to be tried again. */
    boolean post(FabricEndpoint endpoint) {
        if (state != PayloadState.TO_POST) {
            return true;
        }
        if (slab == 0 && target == FrameSink.NOWHERE) {
            slab = memory.borrow();
        }
        try {
            if (endpoint.receive(
                    SendWindow.channel(source, delivered), slab == 0 ? target : slab, landing.length, this)) {
                state = PayloadState.POSTED;
            }
            return isPosted();
        } catch (CommException unregistered) {
            if (slab != 0) {
                throw unregistered;
            }
            // A card cannot pin every kind of memory.
            slab = memory.borrow();
            return false;
        }
    }

    /** The awaited payload has come. */
    @Override
    public void onEnded(long bytes) {
        if (bytes != landing.length) {
            sink.onEnd(FrameSink.Ending.BROKEN, "it sent " + bytes + " bytes of a frame of " + landing.length);
            return;
        }
        if (slab != 0 && target != FrameSink.NOWHERE) {
            Memory.ANYWHERE.copyTo(slab, target, bytes);
        }
        state = PayloadState.NONE;
        target = FrameSink.NOWHERE;
        // The peer's call is waiting for this acknowledgement, so it counts as a whole ring.
        countDelivered(memory.ringBytes);
        if (lands) {
            sink.onLanded(landing);
        } else {
            sink.onFrame(landing, Memory.ANYWHERE, slab);
        }
        slab = memory.giveBack(slab);
        onWork.run();
        takeEarly();
    }

    long delivered() {
        return delivered;
    }

    /** Whether the peer may be short of room, and should not wait for a frame to carry the acknowledgement. */
    boolean owesAcknowledgement() {
        return untoldBytes >= memory.ringBytes / 2 || untoldFrames >= SendWindow.FRAMES / 2;
    }

    void onAcknowledged() {
        untoldBytes = 0;
        untoldFrames = 0;
    }

    boolean isPosted() {
        return state == PayloadState.POSTED;
    }

    /** Whether the provider or the peer may be writing to a caller's memory. */
    boolean exposesCaller() {
        return isPosted() && slab == 0;
    }

    /** Needs {@link #exposesCaller} to be false. */
    void abandonLanding() {
        target = FrameSink.NOWHERE;
    }

    /** Forgets what has not been delivered, as the endpoint has closed and the peer will send that again. */
    void rewind() {
        early.clear();
        state = state == PayloadState.NONE ? PayloadState.NONE : PayloadState.AWAITS_HEADER;
    }
}
