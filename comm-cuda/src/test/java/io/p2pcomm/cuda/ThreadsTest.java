package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions;
import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import io.p2pcomm.LocalJob.Network;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.Internals;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The device paths between ranks of one JVM. */
@ExtendWith(TestDriver.class)
class ThreadsTest {
    @ParameterizedTest
    @CsvSource({"IN_MEMORY, STAGED, 2", "LOOPBACK, AUTO, 2"})
    void exchanges(Network network, CommOptions.Cuda cuda, int ranks) {
        LocalJob.run(ranks, network, CommOptions.builder().cuda(cuda).build(), comm -> {
            for (Internals.PeerPath peer : Internals.paths(comm).peers()) {
                assertTrue(
                        peer.rank() == comm.rank() || peer.ipc() == (cuda == CommOptions.Cuda.AUTO), peer.toString());
            }
            Exchanges.all(comm);
        });
    }

    @Test
    void stagingWorksWhereMemoryCannotBePinned() {
        TestDriver.assumeStandIn("to refuse pinning");
        TestDriver.set("STANDIN_PIN", "0");
        var options = CommOptions.builder().cuda(CommOptions.Cuda.STAGED).build();
        LocalJob.run(2, Network.LOOPBACK, options, Exchanges::afterTheCallersStream);
    }

    @Test
    void callsThatEndWhileTheCallersStreamIsBusyLeaveNothingBehind() {
        TestDriver.assumeStandIn("to count what is left");
        LocalJob.run(1, Network.IN_MEMORY, comm -> {
            try (Application app = new Application(comm.device())) {
                CommBuffer wrapped = CudaBuffers.wrap(app.allocate(8), INT8, 8, app.stream);
                int events = TestDriver.count("events");
                TestDriver.set("STANDIN_BUSY", "1");
                Request<Void> waiting = comm.allgatherAsync(wrapped, wrapped);
                assertTrue(comm.recvAsync(wrapped, 0, 0).cancel());
                comm.abort();
                assertThrows(CommAbortedException.class, waiting::await);
                assertEquals(events, TestDriver.count("events"));
            } finally {
                TestDriver.set("STANDIN_BUSY", "0");
            }
        });
    }

    @Test
    void buffersOutliveTheirCommunicator() {
        var buffers = new CopyOnWriteArrayList<CommBuffer>();
        int size = 1 << 20;
        LocalJob.run(2, Network.LOOPBACK, comm -> {
            CommBuffer all = comm.allocate(INT8, 2L * size, comm.device());
            buffers.add(all);
            CommBuffer mine = all.slice((long) comm.rank() * size, size);
            CommBuffer.of(Exchanges.shares(comm, size, 1))
                    .slice((long) comm.rank() * size, size)
                    .copyTo(mine);
            comm.allgather(mine, all);
        });
        assertEquals(2, buffers.size());
        for (CommBuffer all : buffers) {
            assertArrayEquals(new byte[] {1, 2}, Exchanges.contents(all.slice(size - 1, 2)));
            all.close();
            assertThrows(IllegalArgumentException.class, () -> CudaBuffers.pointer(all));
        }
    }

    @Test
    void deviceMemoryIsRefusedByACommunicatorWithNoGpu() {
        LocalJob.run(
                1,
                Network.IN_MEMORY,
                CommOptions.builder().cuda(CommOptions.Cuda.OFF).build(),
                comm -> {
                    try (Application app = new Application(Device.cuda(0))) {
                        CommBuffer wrapped = CudaBuffers.wrap(app.allocate(8), INT8, 8, app.stream);
                        assertThrows(
                                IllegalArgumentException.class,
                                () -> comm.allgather(wrapped, CommBuffer.of(new byte[8])));
                        comm.barrier();
                    }
                });
    }
}
