package io.p2pcomm.internal.transport.tcp;

import io.netty.channel.Channel;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import java.util.Objects;
import javax.net.ssl.SSLException;

/** Encrypts frames into an outbox, which Netty sends from. A payload is never read after its write has returned. */
final class TlsFrameWriter extends FrameOutput {
    /** The peer can decrypt one frame while the next is being encrypted. */
    private static final int MAX_PAYLOAD = 256 << 10;

    /** For a frame's last, partial record, and a change of keys. */
    private static final int SPARE_BYTES = 512;

    private final TlsSession session;
    private final int maxPayload;
    private final long header;
    private final int outboxBytes;
    private final long outbox;
    private final TlsSession.ByteSink toOutbox = this::addToOutbox;
    private int outboxUsed;

    TlsFrameWriter(Channel channel, FrameOrder order, TlsSession session, Slabs slabs) {
        super(channel, order);
        this.session = session;
        this.maxPayload = Math.min(slabs.slabBytes(), MAX_PAYLOAD);
        this.header = slabs.allocate(Frame.HEADER_BYTES);
        // The longest frame, and a notice behind it.
        this.outboxBytes = encryptedBytes(maxPayload) + encryptedBytes(4096);
        this.outbox = slabs.allocate(outboxBytes);
    }

    private static int encryptedBytes(int payload) {
        int bytes = Frame.HEADER_BYTES + payload;
        return bytes + bytes / TlsSession.RECORD_BYTES * TlsSession.OVERHEAD_BYTES + SPARE_BYTES;
    }

    @Override
    int maxPayload() {
        return maxPayload;
    }

    @Override
    boolean queue(Frame frame, Memory payload, long offset, int unsent) {
        if (encryptedBytes(frame.length) > outboxBytes - outboxUsed) {
            return false;
        }
        writeHeader(frame, header);
        int start = outboxUsed;
        midFrame = true;
        try {
            session.append(Memory.ANYWHERE, header, Frame.HEADER_BYTES, toOutbox);
            session.append(payload, offset, frame.length, toOutbox);
            session.flush(toOutbox);
        } catch (SSLException _) {
            // The session has ended, which the reading side reports.
            closeIfTorn();
            return false;
        }
        enqueue(outbox + start, outboxUsed - start);
        return true;
    }

    private void addToOutbox(Memory record, int length) {
        Objects.checkFromIndexSize(outboxUsed, length, outboxBytes);
        record.copyTo(0, outbox + outboxUsed, length);
        outboxUsed += length;
    }

    @Override
    void onDrained() {
        outboxUsed = 0;
    }
}
