package io.p2pcomm.internal.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;

/**
 * A Unix datagram socket that another process can send one open file to. Its name is abstract, so it is in no folder and goes
 * with the process. Anybody on the host can send to it: the receiver has to check what it gets.
 */
public final class DescriptorMailbox implements AutoCloseable {
    private static final int AF_UNIX = 1;
    private static final int SOCK_DGRAM_NONBLOCK_CLOEXEC = 0x80802;
    private static final int MSG_CMSG_CLOEXEC = 0x40000000;
    private static final int SOL_SOCKET = 1;
    private static final int SCM_RIGHTS = 1;

    // The offsets in struct msghdr and struct cmsghdr.
    private static final int HEADER_BYTES = 56;
    private static final int NAME_LENGTH = 8;
    private static final int BODY = 16;
    private static final int BODY_PARTS = 24;
    private static final int CONTROL = 32;
    private static final int CONTROL_LENGTH = 40;
    private static final int LEVEL = 8;
    private static final int TYPE = 12;
    private static final int DATA = 16;
    private static final int CONTROL_BYTES = DATA + Integer.BYTES;

    private final int socket;

    public DescriptorMailbox(String name) throws IOException {
        socket = newSocket();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = address(name, arena);
            SystemCall.BIND.call(socket, address.address(), address.byteSize(), 0, 0, 0);
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    public static void send(int fd, String name) throws IOException {
        int socket = newSocket();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment control = arena.allocate(CONTROL_BYTES, Long.BYTES);
            control.set(JAVA_LONG, 0, CONTROL_BYTES);
            control.set(JAVA_INT, LEVEL, SOL_SOCKET);
            control.set(JAVA_INT, TYPE, SCM_RIGHTS);
            control.set(JAVA_INT, DATA, fd);
            MemorySegment address = address(name, arena);
            MemorySegment header = header(control, arena);
            header.set(JAVA_LONG, 0, address.address());
            header.set(JAVA_INT, NAME_LENGTH, (int) address.byteSize());
            SystemCall.SENDMSG.call(socket, header.address(), 0, 0, 0, 0);
        } finally {
            Linux.close(socket);
        }
    }

    /** Returns the descriptor of a file that has been sent already, for the caller to close. */
    public int receive() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment control = arena.allocate(CONTROL_BYTES, Long.BYTES);
            SystemCall.RECVMSG.call(socket, header(control, arena).address(), MSG_CMSG_CLOEXEC, 0, 0, 0);
            if (control.get(JAVA_LONG, 0) != CONTROL_BYTES || control.get(JAVA_INT, TYPE) != SCM_RIGHTS) {
                throw new IOException("the message had no descriptor");
            }
            return control.get(JAVA_INT, DATA);
        }
    }

    private static int newSocket() throws IOException {
        return (int) SystemCall.SOCKET.call(AF_UNIX, SOCK_DGRAM_NONBLOCK_CLOEXEC, 0, 0, 0, 0);
    }

    /** The message has a body of one byte, because QEMU drops one that has none. */
    private static MemorySegment header(MemorySegment control, Arena arena) {
        MemorySegment header = arena.allocate(HEADER_BYTES, Long.BYTES);
        MemorySegment body = arena.allocateFrom(JAVA_LONG, arena.allocate(1).address(), 1);
        header.set(JAVA_LONG, BODY, body.address());
        header.set(JAVA_LONG, BODY_PARTS, 1);
        header.set(JAVA_LONG, CONTROL, control.address());
        header.set(JAVA_LONG, CONTROL_LENGTH, control.byteSize());
        return header;
    }

    /** The family, a zero byte that makes the name abstract, and the name. */
    private static MemorySegment address(String name, Arena arena) {
        byte[] text = name.getBytes(StandardCharsets.US_ASCII);
        MemorySegment address = arena.allocate(3L + text.length, Short.BYTES);
        address.set(JAVA_SHORT, 0, (short) AF_UNIX);
        address.asSlice(3).copyFrom(MemorySegment.ofArray(text));
        return address;
    }

    @Override
    public void close() {
        Linux.close(socket);
    }
}
