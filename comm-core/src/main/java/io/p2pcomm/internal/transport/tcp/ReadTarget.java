package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.channel.ChannelConfig;
import io.netty.channel.RecvByteBufAllocator;
import io.netty.util.UncheckedBooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Makes Netty read to wherever a {@link FrameReader} says, or about as much to a place for cipher text. */
final class ReadTarget implements RecvByteBufAllocator, RecvByteBufAllocator.ExtendedHandle {
    private static final int MAX_READS_IN_A_ROW = 16;

    /** For a connection that is not encrypted. */
    static final long NO_CIPHER_TEXT = 0;

    private final FrameReader reader;
    private final long cipherText;
    private final @Nullable ArraySocket arraySocket;
    private int attempted;
    private int last;
    private int reads;

    ReadTarget(FrameReader reader, long cipherText, @Nullable ArraySocket arraySocket) {
        this.arraySocket = arraySocket;
        this.cipherText = cipherText;
        this.reader = reader;
    }

    @Override
    public ExtendedHandle newHandle() {
        return this;
    }

    @Override
    public ByteBuf allocate(ByteBufAllocator allocator) {
        if (arraySocket != null) {
            reader.readToArray(arraySocket);
        }
        return FrameWriter.view(cipherText == NO_CIPHER_TEXT ? reader.nextAddress() : cipherText, guess());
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
        return cipherText == NO_CIPHER_TEXT
                ? reader.nextLength()
                : Math.min(reader.wanted() + TlsSession.RECORD_BYTES, Slabs.CIPHER_TEXT_BYTES);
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
