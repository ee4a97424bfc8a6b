package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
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
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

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
                MemorySegment segment = file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena);
                ByteBuffer bytes =
                        file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES).order(ByteOrder.nativeOrder());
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

    /** Compiled code learns of a fault later than the interpreter does. */
    @Test
    void norDoesItOnceTheCallerIsCompiled(@TempDir Path folder) throws IOException {
        assumeTrue(NativeLoops.best().isPresent(), NativeLoops.best().toString());
        try (Arena arena = Arena.ofConfined();
                FileChannel file = FileChannel.open(
                        folder.resolve("mapped"),
                        StandardOpenOption.CREATE,
                        StandardOpenOption.READ,
                        StandardOpenOption.WRITE)) {
            MemorySegment view = byAddress(file.map(FileChannel.MapMode.READ_WRITE, 0, 8192, arena));
            Memory values = Buffer.wrap(view, DataType.FLOAT32).memory();
            HostReducer reducer = new HostReducer(NativeLoops.best());
            file.truncate(4096);
            LongConsumer add = at -> reducer.reduce(
                    ReduceOp.SUM, Halvings.NONE, DataType.FLOAT32, values, at, values, at, values, at, 64);
            for (int round = 0; round < 20; round++) {
                LongStream.range(0, 200_000).forEach(_ -> add.accept(0));
                assertThrows(InternalError.class, () -> add.accept(4096));
            }
        }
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
