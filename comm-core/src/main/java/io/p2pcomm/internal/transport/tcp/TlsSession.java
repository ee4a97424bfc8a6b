package io.p2pcomm.internal.transport.tcp;

import io.netty.buffer.ByteBuf;
import io.p2pcomm.internal.memory.Memory;
import java.nio.ByteBuffer;
import javax.net.ssl.ExtendedSSLSession;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult;
import javax.net.ssl.SSLEngineResult.HandshakeStatus;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * One end of a TLS connection, as two functions on bytes. It works a record at a time on the heap, where the JDK's ciphers
 * are fastest and the record stays in the nearest cache. Needs the rank's lock.
 */
final class TlsSession {
    /** Takes bytes that are good until it returns. */
    @FunctionalInterface
    interface ByteSink {
        void accept(Memory bytes, int length);
    }

    /** The most that is put in a record: what fits in 16 KiB with its type and padding, in whole cache lines. */
    static final int RECORD_BYTES = (16 << 10) - 64;

    /** More than a record's header, type, padding and tag. */
    static final int OVERHEAD_BYTES = 64;

    private static final int BINDING_BYTES = 32;

    private final SSLEngine engine;

    /** What has come of records that are not complete. */
    private final HeapBytes arriving;

    private final HeapBytes decrypted;
    private final HeapBytes plain = new HeapBytes(RECORD_BYTES);
    private final HeapBytes encrypted;
    private byte @Nullable [] binding;

    private static final class HeapBytes {
        final ByteBuffer buffer;
        final Memory memory;

        HeapBytes(int bytes) {
            buffer = ByteBuffer.allocate(bytes);
            memory = Memory.of(buffer.array());
        }
    }

    TlsSession(boolean dialer) throws SSLException {
        engine = TlsContext.newEngine(dialer);
        int packetBytes = engine.getSession().getPacketBufferSize();
        arriving = new HeapBytes(packetBytes);
        decrypted = new HeapBytes(packetBytes);
        encrypted = new HeapBytes(packetBytes);
        engine.beginHandshake();
    }

    /** Bytes that the two ends of this very session share, and no relay between them can. Null until its handshake is done. */
    byte @Nullable [] binding() {
        return binding;
    }

    /** Adds bytes to those that are to be sent, and gives out each record that fills. */
    void append(Memory bytes, long offset, int length, ByteSink records) throws SSLException {
        for (int done = 0; done < length; ) {
            int step = Math.min(length - done, plain.buffer.remaining());
            Memory.copy(bytes, offset + done, plain.memory, plain.buffer.position(), step);
            plain.buffer.position(plain.buffer.position() + step);
            done += step;
            if (!plain.buffer.hasRemaining()) {
                flush(records);
            }
        }
    }

    /** Gives out the rest of what was appended, and whatever TLS itself has to say. */
    void flush(ByteSink records) throws SSLException {
        plain.buffer.flip();
        try {
            while (plain.buffer.hasRemaining() || engine.getHandshakeStatus() == HandshakeStatus.NEED_WRAP) {
                SSLEngineResult result = checked(engine.wrap(plain.buffer, encrypted.buffer.clear()));
                if (result.bytesProduced() == 0 && plain.buffer.hasRemaining()) {
                    throw new SSLException("TLS takes no data: " + result);
                }
                records.accept(encrypted.memory, result.bytesProduced());
            }
        } finally {
            plain.buffer.clear();
        }
    }

    /** Takes bytes from the wire, and gives out the text of each record that they complete. */
    void decrypt(ByteBuf wire, ByteSink text, Runnable whenTlsHasToSpeak) throws SSLException {
        ByteBuffer records = arriving.buffer;
        while (wire.isReadable()) {
            int step = Math.min(wire.readableBytes(), records.remaining());
            if (step == 0) {
                throw new SSLException("a TLS record is too long");
            }
            wire.readBytes(records.array(), records.arrayOffset() + records.position(), step);
            records.position(records.position() + step).flip();
            try {
                for (boolean whole = true; whole && records.hasRemaining(); ) {
                    SSLEngineResult result = checked(engine.unwrap(records, decrypted.buffer.clear()));
                    whole = result.bytesConsumed() > 0;
                    if (engine.getHandshakeStatus() == HandshakeStatus.NEED_WRAP) {
                        whenTlsHasToSpeak.run();
                        whole |= engine.getHandshakeStatus() != HandshakeStatus.NEED_WRAP;
                    }
                    if (result.bytesProduced() > 0) {
                        text.accept(decrypted.memory, result.bytesProduced());
                    }
                }
            } finally {
                records.compact();
            }
        }
    }

    private SSLEngineResult checked(SSLEngineResult result) throws SSLException {
        for (Runnable task;
                result.getHandshakeStatus() == HandshakeStatus.NEED_TASK
                        && (task = engine.getDelegatedTask()) != null; ) {
            task.run();
        }
        if (result.getStatus() == SSLEngineResult.Status.CLOSED
                || result.getStatus() == SSLEngineResult.Status.BUFFER_OVERFLOW) {
            throw new SSLException("TLS cannot go on: " + result.getStatus());
        }
        if (binding == null && result.getHandshakeStatus() == HandshakeStatus.FINISHED) {
            binding = ((ExtendedSSLSession) engine.getSession())
                    .exportKeyingMaterialData("EXPERIMENTAL p2pcomm", null, BINDING_BYTES);
        }
        return result;
    }
}
