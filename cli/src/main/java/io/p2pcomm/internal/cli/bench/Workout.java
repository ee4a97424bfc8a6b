package io.p2pcomm.internal.cli.bench;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.lang.foreign.Arena;
import java.util.List;

/**
 * Takes the common collectives down every path that sizes and kinds of memory lead to, so that the AOT cache has a
 * profile of each. Without one, the JIT compiler leaves out the paths that a program has not taken yet, and compiles
 * the engine again at each new size, on a core that a rank needs.
 */
public final class Workout {
    private static final List<MemoryKind> KINDS = List.of(MemoryKind.values());
    private static final int LARGEST_BYTES = 8 << 20;

    /** About what the calls at one size move in a lap. */
    private static final int BYTES_PER_SIZE = 2 << 20;

    private static final int MAX_CALLS = 200;

    private Workout() {}

    /** A collective. Laps are short, as a method is only profiled until it is hot. */
    public static void run(P2PComm comm, int laps) {
        for (int lap = 0; lap < laps; lap++) {
            MemoryKind memory = KINDS.get(lap % KINDS.size());
            int largest = lap < KINDS.size() ? LARGEST_BYTES : LARGEST_BYTES / 16;
            try (Arena arena = lap % 2 == 0 ? Arena.ofShared() : Arena.ofConfined();
                    CommBuffer send = floats(comm, memory, largest, arena);
                    CommBuffer recv = floats(comm, memory, largest * comm.worldSize(), arena)) {
                for (int bytes = 8; bytes <= largest; bytes *= 4) {
                    exercise(
                            comm,
                            send,
                            recv,
                            bytes / Float.BYTES + lap,
                            Math.clamp(BYTES_PER_SIZE / bytes, 1, MAX_CALLS));
                }
            }
        }
    }

    private static CommBuffer floats(P2PComm comm, MemoryKind memory, int bytes, Arena arena) {
        int count = bytes / Float.BYTES + 1024;
        return memory == MemoryKind.HEAP
                ? CommBuffer.of(new float[count])
                : memory.allocate(comm, DataType.FLOAT32, count, Device.CPU, arena);
    }

    private static void exercise(P2PComm comm, CommBuffer send, CommBuffer recv, int count, int calls) {
        CommBuffer share = send.slice(0, count);
        CommBuffer sums = recv.slice(0, count);
        CommBuffer all = recv.slice(0, (long) count * comm.worldSize());
        for (int call = 0; call < calls; call++) {
            comm.allgather(share, all);
            comm.allreduce(share, sums, ReduceOp.SUM);
        }
        comm.barrier();
        comm.broadcast(sums, 0);
        comm.allreduce(sums, sums, ReduceOp.SUM);
        comm.allgather(1L);
    }
}
