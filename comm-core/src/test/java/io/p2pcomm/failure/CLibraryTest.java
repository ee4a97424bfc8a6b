package io.p2pcomm.failure;

import static java.nio.channels.FileChannel.MapMode.PRIVATE;
import static java.nio.channels.FileChannel.MapMode.READ_WRITE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Native;
import io.p2pcomm.DataType;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.reduce.HostReducer;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CLibraryTest {
    private static final int BYTES = 1 << 20;

    @Test
    void ranksWithAndWithoutItWorkTogetherAndItNeedsNoFolder() {
        assumeTrue(NativeLoops.best().isPresent(), NativeLoops.best().toString());
        ProcessRank homeless = ProcessRank.special(List.of(), "-Djava.io.tmpdir=/proc/sys", "-Duser.home=/proc/sys");
        try (Job job = new Job(List.of(homeless, new ThreadRank()))) {
            job.join(
                    rank -> Link.SHM.setup().and(builder -> builder.nativeKernels(rank == 0 ? Native.ON : Native.OFF)));
            job.run(Traffic::check);
        }
    }

    @Test
    void askingForItWhereItCannotBeUsedIsAnError() {
        CommOptions options =
                CommOptions.builder().nativeKernels(Native.ON).portable(true).build();
        CommException refused = assertThrows(
                CommException.class, () -> LocalJob.run(2, LocalJob.Network.LOOPBACK, options, P2PComm::barrier));
        assertTrue(refused.getMessage().contains("P2PCOMM_NATIVE=on"), refused.getMessage());
    }

    /** A fault in C would end this JVM. */
    @ParameterizedTest
    @CsvSource({
        "segment,true",
        "segment,false",
        "bytes,true",
        "bytes,false",
        "view,true",
        "view,false",
        "floats,true",
        "floats,false",
        "address,true",
        "address,false"
    })
    void itNeverTouchesAMappedFileThatWasCutShort(String wrapping, boolean asInput, @TempDir Path folder) {
        CommOptions shm =
                CommOptions.builder().transport(CommOptions.Transport.SHM).build();
        LocalJob.run(2, LocalJob.Network.LOOPBACK, shm, comm -> {
            CommBuffer array = CommBuffer.of(new float[BYTES / Float.BYTES]);
            if (comm.rank() == 1) {
                PeerFailedException told =
                        assertThrows(PeerFailedException.class, () -> reduceAndMeet(comm, array, array));
                assertEquals(0, told.rank());
                return;
            }
            try (Arena arena = Arena.ofShared();
                    FileChannel file = FileChannel.open(
                            folder.resolve("mapped"),
                            StandardOpenOption.CREATE,
                            StandardOpenOption.READ,
                            StandardOpenOption.WRITE)) {
                MemorySegment segment = file.map(READ_WRITE, 0, BYTES, arena);
                ByteBuffer bytes = file.map(READ_WRITE, 0, BYTES).order(ByteOrder.nativeOrder());
                CommBuffer mapped = switch (wrapping) {
                    case "segment" -> CommBuffer.of(segment, DataType.FLOAT32);
                    case "bytes" -> CommBuffer.of(bytes, DataType.FLOAT32);
                    case "floats" ->
                        CommBuffer.of(
                                MemorySegment.ofBuffer(segment.asByteBuffer().asFloatBuffer()), DataType.FLOAT32);
                    case "address" -> CommBuffer.of(byAddress(segment), DataType.FLOAT32);
                    default -> CommBuffer.of(MemorySegment.ofBuffer(bytes.asFloatBuffer()), DataType.FLOAT32);
                };
                file.truncate(4096);
                assertThrows(
                        CommAbortedException.class,
                        () -> reduceAndMeet(comm, asInput ? mapped : array, asInput ? array : mapped));
            }
        });
    }

    /** The file keeps shrinking under the reduction, both before the library has asked the kernel about it and after. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void norOneThatIsCutWhileInUse(boolean copyOnWrite, @TempDir Path folder) throws Exception {
        assumeTrue(NativeLoops.best().isPresent(), NativeLoops.best().toString());
        HostReducer reducer = new HostReducer(NativeLoops.best());
        try (Arena arena = Arena.ofShared();
                RandomAccessFile file =
                        new RandomAccessFile(folder.resolve("a\rname").toFile(), "rw");
                ExecutorService cutter = Executors.newSingleThreadExecutor()) {
            MemorySegment view = byAddress(file.getChannel().map(copyOnWrite ? PRIVATE : READ_WRITE, 0, BYTES, arena));
            Memory values = memoryOf(view);
            for (int round = 0; round < 40; round++) {
                file.setLength(BYTES);
                Future<?> cut = cutter.submit(() -> {
                    Thread.sleep(1);
                    file.setLength(0);
                    return null;
                });
                assertThrows(InternalError.class, () -> {
                    while (true) {
                        reducer.reduce(
                                ReduceOp.SUM, Halvings.NONE, DataType.FLOAT32, values, 0, values, 0, values, 0, BYTES);
                    }
                });
                cut.get();
            }
        }
    }

    @Test
    void itGetsACallersMemoryOnlyOnceThatIsKnownToBeNoFile(@TempDir Path folder) throws IOException {
        NativeLoops loops = NativeLoops.best();
        assumeTrue(loops.isPresent(), loops.toString());
        try (Arena arena = Arena.ofShared();
                RandomAccessFile file =
                        new RandomAccessFile(folder.resolve("mapped").toFile(), "rw")) {
            Memory busy = memoryOf(arena.allocate(BYTES));
            Memory idle = memoryOf(
                    MemorySegment.ofBuffer(ByteBuffer.allocateDirect(BYTES).asFloatBuffer()));
            assertFalse(loops.reaches(busy, BYTES));
            IntStream.range(0, 15).forEach(_ -> loops.reaches(busy.slice(0, BYTES), BYTES));
            assertTrue(loops.reaches(busy, 1));
            assertTrue(loops.reaches(idle, 1), "one reading serves all memory that is older");

            Memory view = memoryOf(byAddress(file.getChannel().map(READ_WRITE, 0, BYTES, arena)));
            for (int use = 0; use < 32; use++) {
                assertFalse(loops.reaches(view, BYTES));
                assertFalse(view.suitsDriver());
            }
        }
    }

    private static Memory memoryOf(MemorySegment segment) {
        return Buffer.ofCaller(segment, DataType.FLOAT32).memory();
    }

    @SuppressWarnings("restricted")
    private static MemorySegment byAddress(MemorySegment mapped) {
        return MemorySegment.ofAddress(mapped.address()).reinterpret(mapped.byteSize());
    }

    private static void reduceAndMeet(P2PComm comm, CommBuffer send, CommBuffer recv) {
        comm.allreduce(send, recv, ReduceOp.SUM);
        comm.barrier();
    }
}
