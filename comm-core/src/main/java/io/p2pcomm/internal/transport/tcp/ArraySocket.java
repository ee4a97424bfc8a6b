package io.p2pcomm.internal.transport.tcp;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.netty.channel.Channel;
import io.netty.channel.unix.UnixChannel;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.os.Linux;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import org.jspecify.annotations.Nullable;

/**
 * Moves bytes straight between an epoll channel's socket and Java's heap, which Netty does only through a copy. A call
 * holds off the garbage collector, but never blocks, and moves at most one frame. It reports no errors: it moves nothing,
 * and Netty meets the broken connection next.
 */
final class ArraySocket {
    /** For less, the copy is cheaper than the second system call that this costs. */
    static final int LEAST_BYTES = 32 << 10;

    private static final int MSG_NOSIGNAL = 0x4000;
    private static final int MSG_MORE = 0x8000;

    private final UnixChannel channel;

    private ArraySocket(UnixChannel channel) {
        this.channel = channel;
    }

    static @Nullable ArraySocket of(Channel channel) {
        return Linux.isSupported() && channel instanceof UnixChannel socket ? new ArraySocket(socket) : null;
    }

    /** Returns how many bytes the socket took. With {@code more}, they wait to share a packet with the next ones. */
    int send(Memory from, long offset, int length, boolean more) {
        return call(Libc.SEND, from.segment(offset, length), MSG_NOSIGNAL | (more ? MSG_MORE : 0));
    }

    /** Returns how many bytes had come. */
    int receive(Memory into, long offset, int length) {
        return call(Libc.RECV, into.segment(offset, length), 0);
    }

    private int call(MemorySegment function, MemorySegment bytes, int flags) {
        if (!channel.isOpen()) {
            // Its descriptor may belong to another socket by now.
            return 0;
        }
        try {
            long moved =
                    (long) Libc.CALL.invokeExact(function, channel.fd().intValue(), bytes, bytes.byteSize(), flags);
            return (int) Math.max(0, moved);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable t) {
            throw new IllegalStateException(t);
        }
    }

    /** Linked on first use, which spares the start of a job. */
    private static final class Libc {
        static final MemorySegment SEND = Linker.nativeLinker().defaultLookup().findOrThrow("send");
        static final MemorySegment RECV = Linker.nativeLinker().defaultLookup().findOrThrow("recv");

        @SuppressWarnings("restricted")
        static final MethodHandle CALL = Linker.nativeLinker()
                .downcallHandle(
                        FunctionDescriptor.of(JAVA_LONG, JAVA_INT, ADDRESS, JAVA_LONG, JAVA_INT),
                        Linker.Option.critical(true));
    }
}
