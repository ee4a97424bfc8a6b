package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.schedule.Operation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.JCudaDriver;

/** One process of a {@link Job}. Its argument lists steps, separated by commas. */
final class Rank {
    private static final int SIZE = 1 << 20;

    private Rank() {}

    public static void main(String[] args) throws Exception {
        boolean onStandIn;
        if (args[0].equals("besideCollections")) {
            DriverHazards.collectInEachFunction();
        }
        try (P2PComm comm = P2PComm.fromEnvironment()) {
            onStandIn = comm.device().isCuda() && !TestDriver.REAL;
            for (String step : args[0].split(",", -1)) {
                run(step, comm);
            }
            for (Internals.PeerPath peer : Internals.paths(comm).peers()) {
                System.out.println("paths: " + comm.device() + " " + peer.link() + (peer.ipc() ? " ipc" : " staged"));
            }
        }
        if (onStandIn) {
            System.out.println("opened " + TestDriver.count("opens") + ", launched " + TestDriver.count("launches"));
            var left = TestDriver.resources();
            left.values().removeIf(count -> count == 0);
            System.out.println("left: " + left);
        }
    }

    private static void run(String step, P2PComm comm) throws Exception {
        switch (step) {
            case "exceptions" -> JCudaDriver.setExceptionsEnabled(true);
            case "exchanges" -> Exchanges.all(comm);
            case "contract" -> DeviceContractTest.check(comm, List.of(Operation.values()));
            case "reallocate" -> Exchanges.freeAndReallocate(comm);
            case "mappings" -> mappingsAreCachedAndOnlyOfWhatWasOffered(comm);
            case "cpu" -> cpuOnly(comm);
            case "killed" -> importerIsKilled(comm);
            case "stopped" -> readerStopsInAPull(comm);
            case "wrappedFirst" -> Hardships.wrappedFirst(comm);
            case "allPairs" -> Hardships.allPairs(comm);
            case "fullDevice" -> Hardships.fullDevice(comm);
            case "otherGpus" -> Hardships.otherGpus(comm);
            case "longKernel" -> Hardships.longKernel(comm);
            case "interruptedClose" -> Hardships.interruptedClose(comm);
            case "poolAndVirtualMemory" -> Hardships.poolAndVirtualMemory(comm, comm.device(), Device.cuda(0));
            case "abortBehindLongKernel" -> Hardships.abortBehindLongKernel(comm);
            case "everyPath", "besideCollections" -> DriverHazards.useEveryPath(comm);
            case "besideCapture" -> DriverHazards.besideCapture(comm);
            case "driverLock" -> DriverHazards.applicationHoldsDriverLock(comm);
            case "streamBudgets" -> DriverCallsTest.checkBudgetsOnStream(comm);
            case "budgets" -> DriverCallsTest.checkBudgets(comm);
            case "streamResults" -> StreamResults.all(comm);
            case "streamBits" -> StreamResults.reductions(comm);
            case "neverWaits" -> StreamOrdering.neverWaits(comm);
            case "alwaysWaits" -> StreamOrdering.alwaysWaits(comm);
            case "amongOtherCalls" -> StreamOrdering.amongOtherCalls(comm);
            case "refusals" -> StreamOrdering.refusals(comm);
            case "losePeer" -> StreamFailures.losePeer(comm);
            case "rootLeavesEarly" -> StreamFailures.rootLeavesEarly(comm);
            case "closeAfterFirstCall" -> StreamOrdering.closeAfterFirstCall(comm);
            case "giveUp" -> StreamFailures.giveUp(comm);
            default -> throw new IllegalArgumentException(step);
        }
    }

    private static void mappingsAreCachedAndOnlyOfWhatWasOffered(P2PComm comm) {
        if (TestDriver.REAL) {
            return;
        }
        try (Application app = new Application(comm.device());
                CommBuffer all = comm.allocate(INT8, 2 * SIZE, comm.device());
                CommBuffer allocated = comm.allocate(INT8, SIZE, comm.device());
                CommBuffer registered = CudaBuffers.register(comm, app.allocate(SIZE), INT8, SIZE, app.stream)) {
            assertEquals(1, opensIn(() -> comm.allgather(allocated, all)));
            assertEquals(1, opensIn(() -> comm.allgather(registered, all)));
            // Each is new memory, yet the peer maps only the library's own buffer.
            assertEquals(
                    1,
                    opensIn(() -> comm.allgather(CudaBuffers.wrap(app.allocate(SIZE), INT8, SIZE, app.stream), all)));
        }
    }

    private static int opensIn(Runnable call) {
        int before = TestDriver.count("opens");
        for (int i = 0; i < 5; i++) {
            call.run();
        }
        return TestDriver.count("opens") - before;
    }

    private static void cpuOnly(P2PComm comm) {
        assertEquals(Device.CPU, comm.device());
        assertThrows(IllegalArgumentException.class, () -> comm.allocate(INT8, 1, Device.cuda(0)));
        assertArrayEquals(new long[] {7}, comm.allgather(7L));
    }

    /** Each maps the other's registered memory; then rank 1 waits to be killed. */
    private static void importerIsKilled(P2PComm comm) throws InterruptedException {
        try (Application app = new Application(comm.device());
                CommBuffer all = comm.allocate(INT8, 2 * SIZE, comm.device());
                CommBuffer mine = CudaBuffers.register(comm, app.allocate(SIZE), INT8, SIZE, app.stream)) {
            comm.allgather(mine, all);
            comm.barrier();
            System.out.println("mapped");
            if (comm.rank() == 1) {
                Thread.sleep(120_000);
            }
            assertEquals(
                    1,
                    assertThrows(PeerFailedException.class, () -> comm.allgather(mine, all))
                            .rank());
        }
    }

    /** Rank 1 freezes halfway through its copy; rank 0 gives up and reuses the memory; then rank 1 wakes. */
    private static void readerStopsInAPull(P2PComm comm) throws IOException, InterruptedException {
        try (Application app = new Application(comm.device());
                CommBuffer buffer = comm.allocate(INT8, SIZE, comm.device())) {
            if (comm.rank() == 1) {
                TestDriver.set("STANDIN_STOP_IN_PULL", "1");
                assertThrows(CommException.class, () -> comm.recv(buffer, 0, 0));
                byte[] torn = Exchanges.contents(buffer);
                assertArrayEquals(new byte[] {1, 2}, new byte[] {torn[0], torn[SIZE - 1]}, "the pull was torn");
                return;
            }
            CUdeviceptr memory = CudaBuffers.pointer(buffer);
            app.fill(memory, 1, SIZE);
            app.read(memory, 1);
            assertEquals(
                    1,
                    assertThrows(PeerFailedException.class, () -> comm.send(buffer, 1, 0))
                            .rank());
            app.fill(memory, 2, SIZE);
            app.read(memory, 1);
        }
        System.out.println("reused and closed");
        while (!Files.exists(Path.of("finish"))) {
            Thread.sleep(20);
        }
    }
}
