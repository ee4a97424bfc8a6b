import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.io.BufferedReader;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/** P2PComm's side of {@code paired}: each rank sleeps on its pipe, and times one batch for each order. */
public class Contender {
    enum Op { ALLGATHER, ALLREDUCE, REDUCE_SCATTER, BROADCAST, ALLTOALL, SENDRECV }

    // The functions that the peers call, so that writing the input and reading the result cost everyone alike.
    private static final MethodHandle MEMSET = libc("memset");
    private static final MethodHandle MEMCHR = libc("memchr");

    private final P2PComm comm = P2PComm.fromEnvironment();
    private final int rank = comm.rank();
    private final int world = comm.worldSize();
    private final Map<String, Buffers> buffers = new HashMap<>();

    private record Buffers(Arena arena, long count, CommBuffer send, CommBuffer recv) {}

    private static MethodHandle libc(String name) {
        return Linker.nativeLinker().downcallHandle(
                Linker.nativeLinker().defaultLookup().findOrThrow(name),
                FunctionDescriptor.ofVoid(ADDRESS, JAVA_INT, JAVA_LONG),
                Linker.Option.critical(true));
    }

    public static void main(String[] args) throws Throwable {
        new Contender().serve(args[0]);
    }

    private void serve(String pipes) throws Throwable {
        try (comm; BufferedReader orders = Files.newBufferedReader(Path.of(pipes + "." + rank))) {
            for (String line; (line = orders.readLine()) != null; ) {
                String[] words = line.split(" ");
                Op op = Op.valueOf(words[1].toUpperCase(Locale.ROOT));
                long number = Long.parseLong(words[3]);
                double seconds = 0;
                switch (words[0]) {
                    case "prepare" -> prepare(op, words[2], number / Float.BYTES);
                    case "check" -> check(op, buffers.get(words[2]));
                    default -> seconds = batch(op, buffers.get(words[2]), number);
                }
                comm.barrier();
                if (rank == 0) System.out.println("answer " + seconds);
            }
        }
    }

    private void call(Op op, CommBuffer send, CommBuffer recv, long turn) {
        switch (op) {
            case ALLGATHER -> comm.allgather(send, recv);
            case ALLREDUCE -> comm.allreduce(send, recv, ReduceOp.SUM);
            case REDUCE_SCATTER -> comm.reduceScatter(send, recv, ReduceOp.SUM);
            case BROADCAST -> comm.broadcast(rank == turn % world ? send : recv, (int) (turn % world));
            case ALLTOALL -> comm.alltoall(send, recv);
            case SENDRECV -> {
                Request<?> sent = comm.sendAsync(send, (rank + 1) % world, 0);
                comm.recv(recv, (rank + world - 1) % world, 0);
                sent.await();
            }
        }
    }

    private float expected(Op op, long count, long i) {
        return switch (op) {
            case ALLGATHER -> value(i / count, i % count);
            case ALLTOALL -> value(i / count, rank * count + i % count);
            case BROADCAST -> value(0, i);
            case SENDRECV -> value((rank + world - 1) % world, i);
            case ALLREDUCE, REDUCE_SCATTER -> {
                long index = op == Op.ALLREDUCE ? i : rank * count + i;
                float sum = 0;
                for (int owner = 0; owner < world; owner++) sum += value(owner, index);
                yield sum;
            }
        };
    }

    private static float value(long owner, long i) {
        return (owner * 31 + i) % 1021;
    }

    private void prepare(Op op, String memory, long count) {
        Buffers old = buffers.remove(memory);
        if (old != null) {
            old.send.close();
            old.recv.close();
            old.arena.close();
        }
        Arena arena = Arena.ofShared();
        long sendCount = count * (op == Op.REDUCE_SCATTER || op == Op.ALLTOALL ? world : 1);
        long recvCount = count * (op == Op.ALLGATHER || op == Op.ALLTOALL ? world : 1);
        buffers.put(memory, new Buffers(arena, count, buffer(memory, sendCount, arena), buffer(memory, recvCount, arena)));
    }

    private CommBuffer buffer(String memory, long count, Arena arena) {
        return switch (memory) {
            case "array" -> CommBuffer.of(new float[Math.toIntExact(count)]);
            case "unaligned" -> CommBuffer.of(arena.allocate(count * Float.BYTES + 20, 4096).asSlice(20), DataType.FLOAT32);
            case "arena" -> CommBuffer.of(arena.allocate(count * Float.BYTES, 4096), DataType.FLOAT32);
            case "allocated" -> comm.allocate(DataType.FLOAT32, count, Device.CPU);
            default -> throw new IllegalArgumentException("unknown memory kind: " + memory);
        };
    }

    private void check(Op op, Buffers b) {
        MemorySegment send = b.send.segment();
        MemorySegment recv = b.recv.segment();
        for (long i = 0; i < b.send.count(); i++) send.setAtIndex(JAVA_FLOAT, i, value(rank, i));
        call(op, b.send, b.recv, 0);
        for (long i = 0; i < b.recv.count() && !(op == Op.BROADCAST && rank == 0); i++) {
            if (recv.getAtIndex(JAVA_FLOAT, i) != expected(op, b.count, i)) throw new AssertionError(op + " is wrong at " + i);
        }
    }

    /** Seconds for each call, on the slowest rank. */
    private double batch(Op op, Buffers b, long calls) throws Throwable {
        MemorySegment input = b.send.segment();
        MemorySegment result = b.recv.segment();
        comm.barrier();
        long start = System.nanoTime();
        for (long i = 0; i < calls; i++) {
            if (op != Op.BROADCAST || rank == i % world) MEMSET.invokeExact(input, 0x3f + (int) (i & 1), input.byteSize());
            call(op, b.send, b.recv, i);
            if (op != Op.BROADCAST || rank != i % world) MEMCHR.invokeExact(result, 1, result.byteSize());
        }
        return comm.allreduce((System.nanoTime() - start) / 1e9 / calls, ReduceOp.MAX);
    }
}
