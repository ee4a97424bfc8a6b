package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.p2pcomm.internal.jit.NotInlined;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Words;
import java.util.Objects;
import javax.net.ssl.SSLException;

/** Encrypts frames into an outbox, which Netty sends from. A payload is never read after its write has returned. */
final class TlsFrameWriter implements FrameOutput {
    /** The peer can decrypt one frame while the next is being encrypted. */
    private static final int MAX_PAYLOAD = 256 << 10;

    /** For a frame's last, partial record, and a change of keys. */
    private static final int SPARE_BYTES = 512;

    private final Channel channel;
    private final TlsSession session;
    private final int maxPayload;
    private final long header;
    private final Words headerWords;
    private final int outboxBytes;
    private final long outbox;
    private final TlsSession.ByteSink toOutbox = this::addToOutbox;
    private int outboxUsed;
    private long buffersWritten;

    /** If an error leaves this set, the peer could not decrypt what came next, so nothing more is written. */
    private boolean midFrame;

    private boolean torn;

    TlsFrameWriter(Channel channel, TlsSession session, Slabs slabs) {
        this.channel = channel;
        this.session = session;
        this.maxPayload = Math.min(slabs.slabBytes(), MAX_PAYLOAD);
        this.header = slabs.allocate(Frame.HEADER_BYTES);
        this.headerWords = new Words(header, Frame.HEADER_BYTES);
        // The longest frame, and a notice behind it.
        this.outboxBytes = encryptedBytes(maxPayload) + encryptedBytes(4096);
        this.outbox = slabs.allocate(outboxBytes);
    }

    private static int encryptedBytes(int payload) {
        int bytes = Frame.HEADER_BYTES + payload;
        return bytes + bytes / TlsSession.RECORD_BYTES * TlsSession.OVERHEAD_BYTES + SPARE_BYTES;
    }

    @Override
    public int maxPayload() {
        return maxPayload;
    }

    @Override
    @NotInlined
    public boolean write(Frame frame, Memory payload, long offset) {
        if (closeIfTorn() || NettyInternals.unsentCount(channel) == NettyInternals.CLOSED) {
            return false;
        }
        if (passed(buffersWritten)) {
            outboxUsed = 0;
        }
        if (encryptedBytes(frame.length) > outboxBytes - outboxUsed) {
            return false;
        }
        headerWords.put(header, frame.kindAndLength());
        frame.writeWords(headerWords, header);
        int start = outboxUsed;
        midFrame = true;
        try {
            session.append(Memory.ANYWHERE, header, Frame.HEADER_BYTES, toOutbox);
            session.append(payload, offset, frame.length, toOutbox);
            session.flush(toOutbox);
        } catch (SSLException _) {
            // The session has ended, which the reading side reports.
            return !closeIfTorn();
        }
        enqueue(FrameWriter.view(outbox + start, outboxUsed - start).writerIndex(outboxUsed - start));
        midFrame = false;
        if (!closeIfTorn()) {
            channel.flush();
        }
        return true;
    }

    private void addToOutbox(Memory record, int length) {
        Objects.checkFromIndexSize(outboxUsed, length, outboxBytes);
        record.copyTo(0, outbox + outboxUsed, length);
        outboxUsed += length;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A void promise reports to the pipeline.
    private void enqueue(ByteBuf buffer) {
        buffersWritten++;
        channel.write(buffer, channel.voidPromise());
    }

    @SuppressWarnings("FutureReturnValueIgnored") // There is nothing to do about a failed close.
    private boolean closeIfTorn() {
        if (midFrame || torn) {
            channel.close();
        }
        return midFrame || torn;
    }

    @Override
    public void onPipelineError() {
        torn |= midFrame;
    }

    @Override
    public long mark() {
        return buffersWritten;
    }

    @Override
    public boolean passed(long mark) {
        int unsent = NettyInternals.unsentCount(channel);
        return unsent != NettyInternals.CLOSED && buffersWritten - unsent >= mark;
    }

    @Override
    public void copyUnsent() {}
}
