package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.FLOAT16;
import static io.p2pcomm.DataType.FLOAT32;
import static io.p2pcomm.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;

/** The ranks' part in {@link DriverHazardsTest}. */
final class DriverHazards {
    private static final int SHARE = 100_000;

    private DriverHazards() {}

    /** Collects garbage while the first call of each of the driver's functions is held inside the driver. */
    static void collectInEachFunction() {
        MemorySegment paused = Arena.global().allocate(ValueLayout.JAVA_INT);
        VarHandle word = ValueLayout.JAVA_INT.varHandle();
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                if ((int) word.getVolatile(paused, 0L) != 0) {
                    System.gc();
                    System.out.println("collected");
                    word.setVolatile(paused, 0L, 0);
                }
                LockSupport.parkNanos(1_000_000);
            }
        });
        TestDriver.pauseOn(paused);
    }

    static void useEveryPath(P2PComm comm) {
        try (Application app = new Application(comm.device());
                VirtualMemory virtual = new VirtualMemory(comm.device(), 1)) {
            useEveryPath(comm, app, virtual);
        }
    }

    /** The capture is on this very thread, and the library's threads see it as another's. */
    static void besideCapture(P2PComm comm) {
        try (Application app = new Application(comm.device());
                Application capturing = new Application(comm.device());
                VirtualMemory virtual = new VirtualMemory(comm.device(), 1);
                Capture _ = new Capture(capturing.stream)) {
            useEveryPath(comm, app, virtual);
        }
    }

    /** Checks every result. Only the library calls the driver here. */
    private static void useEveryPath(P2PComm comm, Application app, VirtualMemory virtual) {
        int size = comm.worldSize();
        try (CommBuffer all = comm.allocate(INT8, (long) size * SHARE, comm.device());
                CommBuffer values = comm.allocate(FLOAT32, SHARE, comm.device());
                CommBuffer halves = comm.allocate(FLOAT16, SHARE, comm.device())) {
            Hardships.checkAllgather(comm, all.slice((long) comm.rank() * SHARE, SHARE), all, 1);
            Hardships.checkAllgather(comm, CudaBuffers.wrap(virtual.pointer(), INT8, SHARE, app.stream), all, 11);
            Hardships.checkAllreduce(comm, values, null);
            CudaBuffers.onStream(comm, app.stream)
                    .allreduce(values, values, ReduceOp.SUM)
                    .await();
            values.convertTo(halves);
            float[] actual = new float[SHARE];
            float[] expected = new float[SHARE];
            halves.convertTo(CommBuffer.of(actual));
            Arrays.fill(expected, size * size * (size + 1) / 2f);
            assertArrayEquals(expected, actual);
        }
    }

    /** Rank 1 loads a module behind a long kernel, while the library polls for the end of that kernel. */
    static void applicationHoldsDriverLock(P2PComm comm) {
        try (Application app = new Application(comm.device());
                CommBuffer all = comm.allocate(INT8, 2 * SHARE, comm.device())) {
            CommBuffer mine = CudaBuffers.wrap(app.allocate(SHARE), INT8, SHARE, app.stream);
            Hardships.checkAllgather(comm, mine, all, 1);
            if (comm.rank() == 1) {
                app.keepBusy(app.stream, Hardships.LONG_KERNEL);
            }
            Request<Void> request = comm.allgatherAsync(mine, all);
            TestDriver.set("STANDIN_BLOCKING", "2");
            LongWork loaded = new LongWork();
            TestDriver.set("STANDIN_BLOCKING", "");
            request.await();
            loaded.close();
            assertArrayEquals(Exchanges.shares(comm, SHARE, 1), Exchanges.contents(all));
        }
    }
}
