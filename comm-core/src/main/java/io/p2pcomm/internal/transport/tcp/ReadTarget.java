package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.ChannelConfig;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.util.UncheckedBooleanSupplier;

/** Makes Netty read to wherever a {@link FrameReader} says. */
final class ReadTarget implements RecvByteBufAllocator, RecvByteBufAllocator.ExtendedHandle {
    private static final int MAX_READS_IN_A_ROW = 16;

    private final FrameReader reader;
    private int attempted;
    private int last;
    private int reads;

    ReadTarget(FrameReader reader) {
        this.reader = reader;
    }

    @Override
    public ExtendedHandle newHandle() {
        return this;
    }

    @Override
    public ByteBuf allocate(ByteBufAllocator allocator) {
        return FrameWriter.view(reader.nextAddress(), reader.nextLength());
    }

    /** Stops at the end of a frame: the next may be for a receive that is about to be posted. */
    @Override
    public boolean continueReading() {
        return last == attempted && reads < MAX_READS_IN_A_ROW && reader.inPayload();
    }

    @Override
    public boolean continueReading(UncheckedBooleanSupplier maybeMoreData) {
        return continueReading();
    }

    @Override
    public int guess() {
        return reader.nextLength();
    }

    @Override
    public void reset(ChannelConfig config) {
        reads = 0;
    }

    @Override
    public void incMessagesRead(int messages) {
        reads += messages;
    }

    @Override
    public void lastBytesRead(int bytes) {
        last = bytes;
    }

    @Override
    public int lastBytesRead() {
        return last;
    }

    @Override
    public void attemptedBytesRead(int bytes) {
        attempted = bytes;
    }

    @Override
    public int attemptedBytesRead() {
        return attempted;
    }

    @Override
    public void readComplete() {}
}
