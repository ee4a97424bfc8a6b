package io.p2pcomm.cuda;

import static io.p2pcomm.DataType.INT8;
import static io.p2pcomm.cuda.Application.ok;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static jcuda.driver.JCudaDriver.cuStreamCreate;
import static jcuda.driver.JCudaDriver.cuStreamDestroy;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.LocalJob;
import io.p2pcomm.LocalJob.Network;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.StreamOrdered;
import io.p2pcomm.internal.api.Internals;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUstream;
import jcuda.driver.CUstream_flags;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Where a real driver blocks, refuses, crashes or returns garbage, the job is still right and never hangs. */
@ExtendWith(TestDriver.class)
class DriverHazardsTest {
    private static final String KERNELS = "STANDIN_KERNELS=1 ";
    private static final String WRONG_BYTES = "read wrong bytes";

    @TempDir
    Path folder;

    /** The ranks have the serial collector, which cannot run while an array is pinned. */
    @Tag("slow")
    @Test
    void noDriverCallHoldsOffTheCollector() throws Exception {
        TestDriver.assumeStandIn("to pause its calls");
        try (Job job = Job.of(folder, 2, KERNELS + "P2PCOMM_PEER_TIMEOUT=60s", "besideCollections")) {
            job.assertEndsClean();
            assertTrue(job.linesWith(0, "collected") > 20, job.output(0));
        }
    }

    @Tag("slow")
    @ParameterizedTest
    @CsvSource({"1, a copy", "2, a kernel"})
    void corruptReadsOfAPeerAreNoticedAndStagedAround(int corruption, String culprit) throws Exception {
        TestDriver.assumeStandIn("to corrupt reads");
        try (Job job = Job.of(folder, 2, KERNELS + "last:STANDIN_CORRUPT=" + corruption, "everyPath")) {
            job.assertEndsClean();
            assertEquals(1, job.linesWith(1, culprit + " on cuda:0 " + WRONG_BYTES), job.output(1));
            assertEquals(1, job.linesWith(0, "shm staged"), job.output(0));
        }
    }

    @Tag("slow")
    @Test
    void corruptReadsAreNoticedWhenTheFirstCallIsOnAStream() throws Exception {
        TestDriver.assumeStandIn("to corrupt reads");
        try (Job job = Job.of(folder, 2, KERNELS + "last:STANDIN_CORRUPT=3", "neverWaits")) {
            job.assertEndsClean();
            assertEquals(1, job.linesWith(1, WRONG_BYTES), job.output(1));
        }
    }

    @Tag("slow")
    @Test
    void corruptReadsAreAnErrorWhereIpcWasAskedFor() throws Exception {
        TestDriver.assumeStandIn("to corrupt reads");
        try (Job job = Job.of(folder, 2, "P2PCOMM_CUDA=ipc last:STANDIN_CORRUPT=1", "allPairs")) {
            for (int rank = 0; rank < 2; rank++) {
                assertNotEquals(0, job.exitCode(rank));
                assertTrue(
                        job.output(rank).matches("(?s).*P2PCOMM_CUDA=ipc [^\n]*" + WRONG_BYTES + ".*"),
                        job.output(rank));
            }
        }
    }

    @Test
    void corruptReadsBetweenGpusOfOneProcessAreStagedAround() {
        TestDriver.assumeStandIn("to corrupt reads");
        TestDriver.set("STANDIN_CORRUPT", "3");
        LocalJob.run(2, Network.IN_MEMORY, comm -> {
            Hardships.allPairs(comm);
            assertFalse(
                    Internals.paths(comm).peers().stream().anyMatch(peer -> peer.rank() != comm.rank() && peer.ipc()));
        });
    }

    @Tag("slow")
    @ParameterizedTest
    @ValueSource(strings = {"auto", "staged"})
    void aCaptureAndTheLibraryLeaveEachOtherAlone(String path) throws Exception {
        try (Job job = Job.of(folder, 2, KERNELS + "P2PCOMM_CUDA=" + path, "besideCapture")) {
            job.assertEndsClean();
        }
    }

    @Test
    void aBufferWhoseStreamIsBeingCapturedIsRefusedWithNoEffect() {
        LocalJob.run(2, Network.IN_MEMORY, comm -> {
            try (Application app = new Application(comm.device())) {
                CUdeviceptr memory = app.allocate(2);
                CommBuffer all = CudaBuffers.wrap(memory, INT8, 2, app.stream);
                CommBuffer onDefault = CudaBuffers.wrap(memory, INT8, 2, new CUstream());
                CUstream blocking = new CUstream();
                ok(cuStreamCreate(blocking, CUstream_flags.CU_STREAM_DEFAULT));
                comm.barrier();
                if (comm.rank() == 0) {
                    try (Capture _ = new Capture(app.stream)) {
                        refusesAllCalls(comm, all);
                    }
                    try (Capture _ = new Capture(blocking)) {
                        refusesAllCalls(comm, onDefault);
                        refusedForCapture(() -> comm.onStream(0).broadcast(all, 0));
                    }
                }
                comm.barrier();
                ok(cuStreamDestroy(blocking));
                Hardships.checkAllgather(comm, all.slice(comm.rank(), 1), all, 1);
            }
        });
    }

    private static void refusesAllCalls(P2PComm comm, CommBuffer all) {
        CommBuffer host = CommBuffer.of(new byte[2]);
        List.<Executable>of(
                        () -> comm.allgather(host.slice(0, 1), all),
                        () -> comm.allgatherv(all),
                        () -> comm.allreduceAsync(all, host, ReduceOp.SUM).await(),
                        () -> comm.send(all, 1, 0),
                        () -> comm.recv(all, 1, 0),
                        () -> all.copyTo(host))
                .forEach(DriverHazardsTest::refusedForCapture);
    }

    private static void refusedForCapture(Executable call) {
        String message = assertThrows(IllegalStateException.class, call).getMessage();
        assertTrue(message.contains("is being captured"), message);
    }

    @Tag("slow")
    @ParameterizedTest
    @ValueSource(strings = {"shm", "tcp"})
    void heartbeatsGoOnWhileTheApplicationHoldsTheDriversLock(String link) throws Exception {
        try (Job job = Job.of(folder, 2, "P2PCOMM_PEER_TIMEOUT=2s P2PCOMM_TRANSPORT=" + link, "driverLock")) {
            job.assertEndsClean();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"copy up", "copy down", "gather up", "gather down", "copy a view up", "gather a view down"})
    void aMappedFileThatWasCutShortIsAnErrorAndNoCrash(String call) {
        int bytes = 1 << 20;
        LocalJob.run(1, Network.IN_MEMORY, comm -> {
            Path path = Files.createTempFile(folder, "mapped", "");
            try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE);
                    Arena arena = Arena.ofShared();
                    CommBuffer device = comm.allocate(INT8, bytes, comm.device())) {
                MemorySegment mapping = file.map(FileChannel.MapMode.READ_WRITE, 0, bytes, arena);
                MemorySegment view = MemorySegment.ofAddress(mapping.address()).reinterpret(bytes);
                CommBuffer mapped = CommBuffer.of(call.contains("view") ? view : mapping, INT8);
                CommBuffer from = call.endsWith("up") ? mapped : device;
                CommBuffer to = call.endsWith("up") ? device : mapped;
                Executable move = call.startsWith("copy") ? () -> from.copyTo(to) : () -> comm.allgather(from, to);
                from.copyTo(to);
                comm.allgather(from, to);
                assertArrayEquals(mapped.segment().toArray(JAVA_BYTE), Exchanges.contents(device));
                file.truncate(bytes / 4);
                Throwable thrown = assertThrows(Throwable.class, move);
                assertTrue(thrown instanceof CommException || thrown instanceof InternalError, thrown.toString());
            }
        });
    }

    /** The buffer's communicator is closed, as it is after a job has grown, and may have been collected. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closingAnOldBufferDoesNotWaitForAStream(boolean collected) {
        TestDriver.set("STANDIN_KERNELS", "1");
        AtomicReference<CommBuffer> old = new AtomicReference<>();
        AtomicReference<P2PComm> closed = new AtomicReference<>();
        LocalJob.run(1, Network.IN_MEMORY, comm -> {
            old.set(comm.allocate(INT8, 1, comm.device()));
            closed.set(comm);
        });
        if (collected) {
            closed.set(null);
            System.gc();
        }
        LocalJob.run(1, Network.IN_MEMORY, comm -> {
            try (Application app = new Application(comm.device());
                    Turnstile turnstile = new Turnstile();
                    CommBuffer value = comm.allocate(INT8, 1, comm.device())) {
                StreamOrdered ordered = CudaBuffers.onStream(comm, app.stream);
                ordered.broadcast(value, 0).await();
                turnstile.hold(app.stream);
                Request<Void> queued = ordered.broadcast(value, 0);
                old.get().close();
                assertFalse(queued.isDone());
                turnstile.open();
                queued.await();
            }
        });
        // Until here, this keeps the old communicator from being collected.
        closed.set(null);
    }

    @Test
    void aStreamMayBeDestroyedAsSoonAsItsLastCallHasReturned() {
        TestDriver.set("STANDIN_KERNELS", "1");
        LocalJob.run(1, Network.IN_MEMORY, comm -> {
            try (Application app = new Application(comm.device());
                    Turnstile turnstile = new Turnstile();
                    CommBuffer first = comm.allocate(INT8, 1, comm.device());
                    CommBuffer second = comm.allocate(INT8, 1, comm.device())) {
                CUstream stream = new CUstream();
                ok(cuStreamCreate(stream, CUstream_flags.CU_STREAM_NON_BLOCKING));
                CommBuffer send = CudaBuffers.wrap(app.allocate(1), INT8, 1, stream);
                CommBuffer.of(new byte[] {7}).copyTo(send);
                CudaBuffers.onStream(comm, stream).broadcast(first, 0).await();
                turnstile.hold(stream);
                Request<Void> queued = CudaBuffers.onStream(comm, stream).allgather(send, first);
                Request<Void> ordinary = comm.allgatherAsync(send, second);
                ok(cuStreamDestroy(stream));
                turnstile.open();
                queued.await();
                ordinary.await();
                assertEquals(7, Exchanges.contents(first)[0]);
                assertEquals(7, Exchanges.contents(second)[0]);
            }
        });
    }
}
