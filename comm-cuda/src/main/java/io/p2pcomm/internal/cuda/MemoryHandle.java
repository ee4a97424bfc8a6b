package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.UUID;

/**
 * What a rank tells its peers about memory that they may map. The ordinal and the base mean something only in the
 * owner's process, where the IPC handle is of no use, since a process cannot open its own.
 */
final class MemoryHandle {
    /** Process ids repeat between containers. */
    private static final UUID THIS_PROCESS = UUID.randomUUID();

    static final int BYTES = 5 * Long.BYTES + Integer.BYTES + Context.IPC_HANDLE_BYTES;

    private static final byte[] NO_IPC = new byte[Context.IPC_HANDLE_BYTES];

    private final UUID process;
    private final int ordinal;
    private final long base;
    private final long offset;
    private final long bytes;

    /** All zeros where the driver has no IPC, which still leaves the handle good within the process. */
    private final byte[] ipc;

    private MemoryHandle(UUID process, int ordinal, long base, long offset, long bytes, byte[] ipc) {
        this.process = process;
        this.ordinal = ordinal;
        this.base = base;
        this.offset = offset;
        this.bytes = bytes;
        this.ipc = ipc;
    }

    static MemoryHandle of(CudaMemory memory) {
        int ordinal = memory.device().ordinal();
        byte[] ipc;
        try (Context context = new Context(ordinal)) {
            ipc = context.export(memory.base());
        } catch (CommException e) {
            ipc = NO_IPC;
        }
        long offset = memory.address() - memory.base();
        return new MemoryHandle(THIS_PROCESS, ordinal, memory.base(), offset, memory.bytes(), ipc);
    }

    void writeTo(ByteBuffer out) {
        out.putLong(process.getMostSignificantBits())
                .putLong(process.getLeastSignificantBits())
                .putInt(ordinal)
                .putLong(base)
                .putLong(offset)
                .putLong(bytes)
                .put(ipc);
    }

    static MemoryHandle read(ByteBuffer in) {
        if (in.remaining() < BYTES) {
            throw new CommException(in.remaining() + " bytes are not a handle to device memory");
        }
        UUID process = new UUID(in.getLong(), in.getLong());
        int ordinal = in.getInt();
        long base = in.getLong();
        long offset = in.getLong();
        long bytes = in.getLong();
        if (ordinal < 0 || offset < 0 || bytes < 0) {
            throw new CommException("a handle to device memory has a negative ordinal, offset or length");
        }
        byte[] ipc = new byte[Context.IPC_HANDLE_BYTES];
        in.get(ipc);
        return new MemoryHandle(process, ordinal, base, offset, bytes, ipc);
    }

    /** Whether this is memory of the reader's own context, which it reaches through no link and no mapping. */
    boolean isLocalTo(Context reader) {
        return process.equals(THIS_PROCESS) && ordinal == reader.ordinal();
    }

    /** The result counts as memory of the reader's device wherever that can address it. */
    CudaMemory open(Context reader) {
        if (process.equals(THIS_PROCESS)) {
            return CudaMemory.ofPeer(
                    Device.cuda(isReadableBy(reader) ? reader.ordinal() : ordinal), base, offset, bytes);
        }
        if (Arrays.equals(ipc, NO_IPC)) {
            throw new CommException("cuIpcGetMemHandle failed in the process that owns the memory");
        }
        return CudaMemory.map(reader.ordinal(), ipc, offset, bytes);
    }

    private boolean isReadableBy(Context reader) {
        try (Context owner = new Context(ordinal)) {
            return ordinal == reader.ordinal() || reader.enablePeerAccess(owner);
        }
    }
}
