package io.p2pcomm.internal.kit.program;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static jcuda.driver.JCudaDriver.cuEventRecord;
import static jcuda.driver.JCudaDriver.cuEventSynchronize;
import static jcuda.driver.JCudaDriver.cuIpcCloseMemHandle;
import static jcuda.driver.JCudaDriver.cuIpcGetMemHandle;
import static jcuda.driver.JCudaDriver.cuIpcOpenMemHandle;
import static jcuda.driver.JCudaDriver.cuMemcpyAsync;
import static jcuda.driver.JCudaDriver.cuMemcpyDtoHAsync;
import static jcuda.driver.JCudaDriver.cuStreamSynchronize;
import static jcuda.driver.JCudaDriver.cuStreamWaitValue32;
import static jcuda.driver.JCudaDriver.cuStreamWriteValue32;

import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.cli.bench.Stopwatch;
import io.p2pcomm.internal.cuda.driver.Handles;
import io.p2pcomm.internal.kit.report.Finding;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import jcuda.CudaException;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUevent;
import jcuda.driver.CUipcMemHandle;
import jcuda.driver.CUipcMem_flags;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamWaitValue_flags;

/**
 * Two processes take turns: each waits for the other, does a little work on its GPU, and signals back. The turns are
 * counted in one word of shared host memory. Argument: how they signal.
 *
 * <ul>
 *   <li>{@code events}: the host waits for an event and then raises the count, as the ordinary calls do.
 *   <li>{@code flags}: the streams wait for the count and raise it themselves, as calls ordered on a stream do.
 * </ul>
 */
public final class PingPong {
    private static final String TABLE = "Ping-pong between two processes, µs one way";
    private static final VarHandle COUNT = JAVA_INT.varHandle();
    private static final int PAGE_BYTES = 4096;
    private static final long SLOT_BYTES = 2 << 20;

    private final P2PComm comm;
    private final MemorySegment page;
    private final CUstream stream = RawCuda.stream();
    private final CUdeviceptr own = RawCuda.allocate(SLOT_BYTES);

    /** The count at which this rank goes next: rank 0 has the even ones. */
    private int turn;

    private PingPong(P2PComm comm) throws IOException {
        this.comm = comm;
        this.page = sharedPage(comm);
        this.turn = comm.rank();
    }

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        CommOptions options = CommOptions.builder().cuda(CommOptions.Cuda.OFF).build();
        try (P2PComm comm = P2PComm.fromEnvironment(options)) {
            RawCuda.enter(comm.rank() % RawCuda.start());
            boolean byEvents = arguments[0].equals("events");
            if (!byEvents && !RawCuda.hasStreamMemoryOperations()) {
                Finding.unable("the driver has no cuStreamWaitValue32");
                return;
            }
            PingPong game = new PingPong(comm);
            Map<String, Runnable> works = game.works();
            if (byEvents) {
                game.byEvents(works);
            } else {
                game.byFlags(works);
            }
            // Neither may exit while the other still reads its memory.
            comm.barrier();
        }
    }

    /** The driver pins only memory that no disk backs, hence /dev/shm. */
    private static MemorySegment sharedPage(P2PComm comm) throws IOException {
        String mine = comm.rank() == 0
                ? Files.createTempFile(Path.of("/dev/shm"), "p2pcomm-kit", "").toString()
                : "";
        Path file = Path.of(new String(comm.fence(mine.getBytes(UTF_8)).getFirst(), UTF_8));
        try (FileChannel channel = FileChannel.open(file, READ, WRITE)) {
            MemorySegment page = channel.map(FileChannel.MapMode.READ_WRITE, 0, PAGE_BYTES, Arena.global());
            comm.barrier();
            return page;
        } finally {
            Files.deleteIfExists(file);
        }
    }

    /** A collective. Returns what a turn can queue, by the name of its column. */
    private Map<String, Runnable> works() throws ReflectiveOperationException {
        Map<String, Runnable> works = new LinkedHashMap<>();
        works.put("No work", () -> {});
        CUdeviceptr pinned = RawCuda.pinned(PAGE_BYTES);
        works.put("Download of 8 B", () -> cuMemcpyDtoHAsync(pinned, own, 8, stream));
        mapPeer().ifPresent(peer -> {
            CUdeviceptr target = own.withByteOffset(SLOT_BYTES / 2);
            works.put("Copy of 8 B from the peer", () -> cuMemcpyAsync(target, peer, 8, stream));
            works.put("Copy of 1 MiB from the peer", () -> cuMemcpyAsync(target, peer, SLOT_BYTES / 2, stream));
        });
        RawCuda.emptyKernel(stream).ifPresent(launch -> works.put("Empty kernel", launch));
        return works;
    }

    /** A collective. Returns the peer's slot, if both ranks can map the other's. */
    private Optional<CUdeviceptr> mapPeer() throws ReflectiveOperationException {
        Field bytes = CUipcMemHandle.class.getDeclaredField("reserved");
        bytes.setAccessible(true);
        CUipcMemHandle handle = new CUipcMemHandle();
        cuIpcGetMemHandle(handle, own);
        byte[] theirs = comm.fence((byte[]) bytes.get(handle)).get(1 - comm.rank());
        System.arraycopy(theirs, 0, (byte[]) bytes.get(handle), 0, theirs.length);

        CUdeviceptr peer = new CUdeviceptr();
        Runnable open = () -> cuIpcOpenMemHandle(peer, handle, CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        long refusals = 0;
        try {
            open.run();
        } catch (CudaException e) {
            Finding.remark("The ping-pong copies nothing from the peer, whose memory it cannot map: " + e.getMessage());
            refusals = 1;
        }
        if (comm.allreduce(refusals, ReduceOp.SUM) > 0) {
            return Optional.empty();
        }
        if (comm.rank() == 0) {
            double micros = Pace.WATCH.micros(Stopwatch.alone(() -> {
                cuIpcCloseMemHandle(peer);
                open.run();
            }));
            Finding.figure(
                    "Driver call, µs", "cuIpcCloseMemHandle and cuIpcOpenMemHandle, 2 MiB", "On the host", micros);
        }
        return Optional.of(peer);
    }

    private void byEvents(Map<String, Runnable> works) {
        CUevent event = RawCuda.event();
        works.forEach((name, work) -> report("By events", name, Pace.WATCH.micros(Stopwatch.together(comm, () -> {
            while ((int) COUNT.getAcquire(page, 0L) != turn) {
                Thread.onSpinWait();
            }
            work.run();
            cuEventRecord(event, stream);
            cuEventSynchronize(event);
            COUNT.setRelease(page, 0L, turn + 1);
            turn += 2;
        }))));
    }

    private void byFlags(Map<String, Runnable> works) {
        CUdeviceptr count = RawCuda.mapToDevice(Handles.pointer(page.address()), PAGE_BYTES);
        works.forEach((name, work) ->
                report("By cuStreamWaitValue32", name, Pace.WATCH.micros(Stopwatch.queued(comm, rounds -> {
                    for (int round = 0; round < rounds; round++) {
                        cuStreamWaitValue32(stream, count, turn, CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_GEQ);
                        work.run();
                        cuStreamWriteValue32(stream, count, turn + 1, 0);
                        turn += 2;
                    }
                    cuStreamSynchronize(stream);
                }))));
    }

    private void report(String signal, String work, double roundTripMicros) {
        if (comm.rank() == 0) {
            Finding.figure(TABLE, signal, work, roundTripMicros / 2);
        }
    }
}
