package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import jcuda.driver.CUdeviceptr;

/** What every path between device buffers has to get right. Each method is run by all ranks, as threads or processes. */
final class Exchanges {
    private static final int KIB = 1 << 10;
    private static final int MIB = 1 << 20;

    /** Around the eager limits, a frame, a pinned chunk; then more than all the pinned chunks in flight, and than a relay's chunk. */
    private static final int[] SIZES = {
        0, 1, 32 * KIB, 32 * KIB + 1, 128 * KIB + 1, MIB, MIB + 1, 2 * MIB, 2 * MIB + 1, 16 * MIB + 3
    };

    private static final int LARGEST = SIZES[SIZES.length - 1];
    private static final byte[] NOISE = new byte[LARGEST + 64 * KIB];

    static {
        new Random(7).nextBytes(NOISE);
    }

    private enum Kind {
        ALLOCATED,
        WRAPPED,
        REGISTERED,
        REGISTERED_MANAGED,
        ARRAY,
        HOST
    }

    private Exchanges() {}

    private static CommBuffer buffer(P2PComm comm, Application app, Kind kind, int bytes) {
        int offset = 4099 + comm.rank();
        return switch (kind) {
            case ALLOCATED -> comm.allocate(INT8, bytes, comm.device());
            case WRAPPED ->
                CudaBuffers.wrap(app.allocate(offset + bytes).withByteOffset(offset), INT8, bytes, app.stream);
            case REGISTERED ->
                CudaBuffers.register(
                        comm, app.allocate(offset + bytes).withByteOffset(offset), INT8, bytes, app.stream);
            case REGISTERED_MANAGED -> CudaBuffers.register(comm, app.allocateManaged(bytes), INT8, bytes, app.stream);
            case ARRAY -> CommBuffer.of(new byte[bytes]);
            case HOST -> comm.allocate(INT8, bytes, Device.CPU);
        };
    }

    /** Passes messages round the ring, with even and odd ranks on each pair of kinds of memory. */
    static void everySizeAndKind(P2PComm comm) {
        List<List<Kind>> pairs = List.of(
                List.of(Kind.ALLOCATED, Kind.REGISTERED),
                List.of(Kind.WRAPPED, Kind.REGISTERED_MANAGED),
                List.of(Kind.ALLOCATED, Kind.ARRAY),
                List.of(Kind.HOST, Kind.WRAPPED));
        int next = (comm.rank() + 1) % comm.worldSize();
        int previous = (comm.rank() + comm.worldSize() - 1) % comm.worldSize();
        CommBuffer noise = CommBuffer.of(NOISE);
        byte[] seen = new byte[LARGEST + 2];
        int turn = 0;
        for (List<Kind> pair : pairs) {
            try (Application app = new Application(comm.device());
                    CommBuffer out = buffer(comm, app, pair.get(comm.rank() % 2), LARGEST + 2);
                    CommBuffer in = buffer(comm, app, pair.get(comm.rank() % 2), LARGEST + 2)) {
                for (int size : SIZES) {
                    turn += 64;
                    noise.slice(turn + comm.rank(), size).copyTo(out.slice(2, size));
                    CommBuffer.of(new byte[] {11}).copyTo(in.slice(0, 1));
                    CommBuffer.of(new byte[] {22}).copyTo(in.slice(size + 1, 1));

                    Request<Void> sent = comm.sendAsync(out.slice(2, size), next, turn);
                    assertEquals(
                            size, comm.recv(in.slice(1, size), previous, turn).count());
                    sent.await();

                    in.slice(0, size + 2).copyTo(CommBuffer.of(seen).slice(0, size + 2));
                    int start = turn + previous;
                    String what = size + " bytes between " + pair;
                    assertEquals(-1, Arrays.mismatch(NOISE, start, start + size, seen, 1, size + 1), what);
                    assertArrayEquals(new byte[] {11, 22}, new byte[] {seen[0], seen[size + 1]}, what);
                }
            }
        }
    }

    /** The send buffer is still to be written, and the receive buffer still to be scribbled on, when the call begins. */
    static void afterTheCallersStream(P2PComm comm) {
        for (int size : new int[] {100, 3 * MIB}) {
            try (Application app = new Application(comm.device())) {
                int total = size * comm.worldSize();
                CUdeviceptr mine = app.allocate(size);
                CUdeviceptr all = app.allocate(total);
                try (CommBuffer send = CudaBuffers.register(comm, mine, INT8, size, app.stream)) {
                    CommBuffer recv = CudaBuffers.wrap(all, INT8, total, app.stream);
                    app.fill(mine, 1 + comm.rank(), size);
                    app.fill(all, -1, total);
                    comm.allgather(send, recv);
                    assertArrayEquals(shares(comm, size, 1), app.read(all, total));

                    app.fill(mine, 50 + comm.rank(), size);
                    comm.allgatherAsync(send, recv).await();
                    assertArrayEquals(shares(comm, size, 50), app.read(all, total));

                    int last = comm.worldSize() - 1;
                    app.fill(mine, 90, size);
                    app.fill(all, -1, total);
                    if (comm.rank() == 0) {
                        comm.send(send, last, 0);
                    } else if (comm.rank() == last) {
                        comm.recv(recv, 0, 0);
                        assertEquals(90, app.read(all, size)[size - 1]);
                    }
                }
            }
        }
    }

    /** Allocated memory is written through its pointer, on the default stream. */
    static void afterTheDefaultStream(P2PComm comm) {
        try (Application app = new Application(comm.device());
                CommBuffer mine = comm.allocate(INT8, MIB, comm.device())) {
            app.fillOnDefaultStream(CudaBuffers.pointer(mine), 1 + comm.rank(), MIB);
            byte[] all = new byte[MIB * comm.worldSize()];
            comm.allgather(mine, CommBuffer.of(all));
            assertArrayEquals(shares(comm, MIB, 1), all);
        }
    }

    /** Freed addresses come back, and a stale mapping would show the old contents or fault. */
    static void freeAndReallocate(P2PComm comm) {
        int size = 256 * KIB;
        try (Application app = new Application(comm.device());
                CommBuffer all = comm.allocate(INT8, (long) size * comm.worldSize(), comm.device())) {
            for (int turn = 0; turn < 12; turn++) {
                Kind kind =
                        List.of(Kind.ALLOCATED, Kind.REGISTERED, Kind.WRAPPED).get(turn / 4);
                try (CommBuffer mine = buffer(comm, app, kind, size)) {
                    CommBuffer.of(shares(comm, size, 10 * turn))
                            .slice((long) size * comm.rank(), size)
                            .copyTo(mine);
                    comm.allgather(mine, all);
                }
                if (kind != Kind.ALLOCATED) {
                    app.freeLatest();
                }
                assertArrayEquals(shares(comm, size, 10 * turn), contents(all), "turn " + turn);
            }
        }
    }

    /** Larger than a reduction's segment, so that scratch space is reused while peers read it. */
    static void largeAverage(P2PComm comm) {
        float[] values = new float[(5 * MIB) / Float.BYTES + 3];
        float[] expected = new float[values.length];
        for (int i = 0; i < values.length; i++) {
            values[i] = i % 1000 + 2 * comm.rank();
            expected[i] = i % 1000 + comm.worldSize() - 1;
        }
        CommBuffer host = CommBuffer.of(values);
        try (CommBuffer device = comm.allocate(host.type(), host.count(), comm.device())) {
            host.copyTo(device);
            comm.allreduce(device, device, ReduceOp.AVG);
            device.copyTo(host);
        }
        assertArrayEquals(expected, values);
    }

    static void all(P2PComm comm) {
        everySizeAndKind(comm);
        afterTheCallersStream(comm);
        afterTheDefaultStream(comm);
        freeAndReallocate(comm);
        largeAverage(comm);
    }

    /** One share for each rank, filled with {@code first} plus that rank. */
    static byte[] shares(P2PComm comm, int size, int first) {
        byte[] bytes = new byte[size * comm.worldSize()];
        for (int rank = 0; rank < comm.worldSize(); rank++) {
            Arrays.fill(bytes, rank * size, (rank + 1) * size, (byte) (first + rank));
        }
        return bytes;
    }

    static byte[] contents(CommBuffer buffer) {
        byte[] bytes = new byte[(int) buffer.count()];
        buffer.copyTo(CommBuffer.of(bytes));
        return bytes;
    }
}
