package io.p2pcomm.testing;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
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
        case 2 -> CommBuffer.of(arena.allocate(4L * count + 1).asSlice(1), DataType.INT32);
        case 3 ->
            CommBuffer.of(
                    ByteBuffer.allocate(4 * count + 8).position(8).order(ByteOrder.nativeOrder()), DataType.INT32);
        default ->
            CommBuffer.of(arena.allocate(4L * count).asByteBuffer().order(ByteOrder.nativeOrder()), DataType.INT32);
    };

    /** The turn differs between ranks and between calls, so that kinds of memory get mixed. */
    CommBuffer make(P2PComm comm, int count, Arena arena, int turn);
}
