package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.FLOAT32;
import static io.p2pcomm.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import jcuda.driver.CUdeviceptr;

/** What real GPU machines do to a job. Each method is run by all ranks, as threads or processes. */
final class Hardships {
    private static final int MIB = 1 << 20;

    /** Longer than the peer timeout of the jobs that run it. */
    static final Duration LONG_KERNEL = Duration.ofSeconds(3);

    private Hardships() {}

    /** The first message of each pair is from wrapped memory, and so needs the relay. */
    static void wrappedFirst(P2PComm comm) {
        try (Application app = new Application(comm.device())) {
            CommBuffer all = CudaBuffers.wrap(
                    app.allocate((long) comm.worldSize() * MIB), INT8, (long) comm.worldSize() * MIB, app.stream);
            CommBuffer mine = CudaBuffers.wrap(app.allocate(MIB), INT8, MIB, app.stream);
            for (int turn = 0; turn < 3; turn++) {
                checkAllgather(comm, mine, all, 10 * turn);
            }
        }
    }

    /** Every rank sends to every other, so that each has to map the memory of all. */
    static void allPairs(P2PComm comm) {
        try (CommBuffer out = comm.allocate(INT8, MIB, comm.device());
                CommBuffer in = comm.allocate(INT8, MIB, comm.device())) {
            CommBuffer.of(Exchanges.shares(comm, MIB, 1))
                    .slice((long) comm.rank() * MIB, MIB)
                    .copyTo(out);
            for (int turn = 0; turn < 2 * comm.worldSize(); turn++) {
                int peer = turn % comm.worldSize();
                if (peer != comm.rank()) {
                    Request<Void> sent = comm.sendAsync(out, peer, 0);
                    comm.recv(in, peer, 0);
                    sent.await();
                    byte[] expected = new byte[MIB];
                    Arrays.fill(expected, (byte) (1 + peer));
                    assertArrayEquals(expected, Exchanges.contents(in));
                }
            }
        }
    }

    /** The application has taken all of the device but 1 MiB and the library's pattern. Needs {@code STANDIN_MEMORY_MIB=32}. */
    static void fullDevice(P2PComm comm) {
        try (Application app = new Application(comm.device())) {
            CUdeviceptr everything = app.allocate(29 * MIB);
            CommBuffer all = CudaBuffers.wrap(everything, INT8, (long) comm.worldSize() * MIB, app.stream);
            checkAllgather(comm, all.slice((long) comm.rank() * MIB, MIB), all, 5);
            checkAllreduce(comm, CudaBuffers.wrap(everything, FLOAT32, MIB, app.stream), null);
        }
    }

    /** Buffers on each GPU in turn, then send and receive buffers on different ones. */
    static void otherGpus(P2PComm comm) {
        for (int turn = 0; turn < 4; turn++) {
            Device from = Device.cuda((comm.rank() + turn) % 2);
            Device to = Device.cuda(turn / 2);
            try (Application app = new Application(from);
                    CommBuffer mine = comm.allocate(INT8, MIB, from);
                    CommBuffer all = comm.allocate(INT8, (long) comm.worldSize() * MIB, to);
                    CommBuffer values = comm.allocate(FLOAT32, MIB / 8, from);
                    CommBuffer sums = comm.allocate(FLOAT32, MIB / 8, to)) {
                checkAllgather(comm, mine, all, turn);
                checkAllgather(comm, CudaBuffers.wrap(app.allocate(MIB), INT8, MIB, app.stream), all, 20 + turn);
                checkAllreduce(comm, values, sums);
            }
        }
    }

    /** Pool and VMM memory on one GPU, the second over three mappings, gathered into memory on another or the same. */
    static void poolAndVirtualMemory(P2PComm comm, Device from, Device to) {
        int bytes = (int) (2 * VirtualMemory.MAPPING_BYTES);
        try (Application app = new Application(from);
                VirtualMemory virtual = new VirtualMemory(from, 3);
                CommBuffer all = comm.allocate(INT8, (long) comm.worldSize() * bytes, to)) {
            CUdeviceptr inside = virtual.pointer().withByteOffset(MIB);
            int first = 0;
            for (CUdeviceptr memory : List.of(app.allocateFromPool(bytes), inside)) {
                try (CommBuffer mine = CudaBuffers.register(comm, memory, INT8, bytes, app.stream)) {
                    checkAllgather(comm, mine, all, first += 10);
                    all.slice(0, bytes).copyTo(mine);
                    assertEquals(first, Exchanges.contents(mine)[bytes - 1]);
                }
            }
            assertThrows(
                    IllegalArgumentException.class, () -> CudaBuffers.wrap(inside, INT8, 5L * MIB + 1, app.stream));
        }
    }

    /** Rank 1's device is busy for longer than the peer timeout, while the library frees, allocates, pins and compiles. */
    static void longKernel(P2PComm comm) {
        try (Application app = new Application(comm.device());
                CommBuffer values = comm.allocate(FLOAT32, 4 * MIB, comm.device())) {
            CommBuffer temporary = comm.allocate(INT8, MIB, comm.device());
            float[] host = filled(4 * MIB, comm.rank() + 1);
            CommBuffer.of(host).copyTo(values);
            comm.barrier();
            if (comm.rank() == 1) {
                app.keepBusy(app.stream, LONG_KERNEL);
            }
            temporary.close();
            if (comm.rank() == 0) {
                // More than a peer may send ahead to a device that is not taking it.
                comm.send(CommBuffer.of(host), 1, 0);
            } else if (comm.rank() == 1) {
                comm.recv(values, 0, 0);
            }
            comm.allreduce(values, values, ReduceOp.SUM);
            values.copyTo(CommBuffer.of(host));
            assertArrayEquals(filled(host.length, 2), host);
        }
    }

    /**
     * Rank 1 gives up a group while the device is busy, with one copy started and more payloads than there are chunks. It
     * has to stay alive meanwhile, and be able to send afterwards.
     */
    static void abortBehindLongKernel(P2PComm comm) {
        int messages = 20;
        try (Application app = new Application(comm.device());
                CommBuffer bytes = comm.allocate(INT8, messages, comm.device())) {
            checkAllgather(comm, bytes.slice(comm.rank(), 1), bytes.slice(0, 2), 1);
            CommBuffer temporary = comm.allocate(INT8, MIB, comm.device());
            P2PComm doomed = comm.split(0, 0);
            for (int tag = 0; tag < messages && comm.rank() == 0; tag++) {
                doomed.send(CommBuffer.of(new byte[1]), 1, tag);
            }
            comm.barrier();
            if (comm.rank() == 1) {
                app.keepBusy(app.stream, LONG_KERNEL);
                TestDriver.set("STANDIN_BUSY", "1");
                for (int tag = 0; tag < messages; tag++) {
                    doomed.recvAsync(bytes.slice(tag, 1), 0, tag);
                }
                temporary.close();
                doomed.abort();
                TestDriver.set("STANDIN_BUSY", "0");
                comm.send(bytes.slice(0, 1), 0, 0);
            } else {
                assertEquals(1, comm.recv(CommBuffer.of(new byte[1]), 1, 0).count());
                temporary.close();
            }
            comm.barrier();
        }
    }

    /** Rank 1 is slow to unmap, and rank 0 is interrupted while it waits for that. Needs the stand-in. */
    static void interruptedClose(P2PComm comm) throws IOException, InterruptedException {
        Path closed = Path.of("closed");
        try (Application app = new Application(comm.device());
                CommBuffer in = comm.allocate(INT8, MIB, comm.device())) {
            if (comm.rank() == 1) {
                comm.recv(in, 0, 0);
                app.keepBusy(app.stream, Duration.ofSeconds(1));
                comm.barrier();
                while (!Files.exists(closed)) {
                    Thread.sleep(5);
                }
                assertEquals(0, TestDriver.count("mappings"), "rank 0's close has returned");
                return;
            }
            CommBuffer registered = CudaBuffers.register(comm, app.allocate(MIB), INT8, MIB, app.stream);
            comm.send(registered, 1, 0);
            comm.barrier();
            AtomicBoolean keptInterrupt = new AtomicBoolean();
            Thread closer = Thread.ofPlatform().start(() -> {
                registered.close();
                keptInterrupt.set(Thread.interrupted());
            });
            do {
                closer.interrupt();
            } while (!closer.join(Duration.ofMillis(20)));
            Files.createFile(closed);
            assertTrue(keptInterrupt.get());
        }
    }

    static void checkAllgather(P2PComm comm, CommBuffer mine, CommBuffer all, int first) {
        int size = (int) mine.count();
        byte[] expected = Exchanges.shares(comm, size, first);
        CommBuffer.of(expected).slice((long) comm.rank() * size, size).copyTo(mine);
        comm.allgather(mine, all);
        assertArrayEquals(expected, Exchanges.contents(all));
    }

    /** @param sums null for in place */
    static void checkAllreduce(P2PComm comm, CommBuffer values, CommBuffer sums) {
        CommBuffer into = sums == null ? values : sums;
        float[] host = filled((int) values.count(), comm.rank() + 1);
        CommBuffer.of(host).copyTo(values);
        comm.allreduce(values, into, ReduceOp.SUM);
        into.copyTo(CommBuffer.of(host));
        assertArrayEquals(filled(host.length, comm.worldSize() * (comm.worldSize() + 1) / 2f), host);
    }

    private static float[] filled(int count, float value) {
        float[] values = new float[count];
        Arrays.fill(values, value);
        return values;
    }
}
