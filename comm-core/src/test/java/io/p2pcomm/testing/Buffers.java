package io.p2pcomm.testing;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.memory.Buffer;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Makes the INT32 buffers of a {@link Contract}, which closes them and the arena. */
@FunctionalInterface
public interface Buffers {
    /** Takes turns through every kind of host memory. */
    Buffers HOST = (comm, count, arena, turn) -> switch (turn % 5) {
        case 0 -> CommBuffer.of(new int[count]);
        case 1 -> comm.allocate(DataType.INT32, count, Device.CPU);
        case 2 -> used(CommBuffer.of(arena.allocate(4L * count + 1).asSlice(1), DataType.INT32), turn);
        case 3 ->
            CommBuffer.of(
                    ByteBuffer.allocate(4 * count + 8).position(8).order(ByteOrder.nativeOrder()), DataType.INT32);
        default ->
            CommBuffer.of(arena.allocate(4L * count).asByteBuffer().order(ByteOrder.nativeOrder()), DataType.INT32);
    };

    /** Native code gets a caller's memory after 16 MiB of use. By turns, that is past, or comes in the middle of the next call. */
    private static CommBuffer used(CommBuffer buffer, int turn) {
        long usedBytes = (16 << 20) - (turn % 2 == 0 ? 0 : 2 * buffer.count());
        var _ = ((Buffer) buffer).memory().suitsDriver(usedBytes);
        return buffer;
    }

    /** The turn differs between ranks and between calls, so that kinds of memory get mixed. */
    CommBuffer make(P2PComm comm, int count, Arena arena, int turn);
}
