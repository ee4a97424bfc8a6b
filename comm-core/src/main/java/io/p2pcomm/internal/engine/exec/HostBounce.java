package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.message.staging.Download;
import io.p2pcomm.internal.reduce.CustomOp;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.transport.Link;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Does a short collective on device memory with one copy each way: it downloads, runs on the host, and uploads. */
public final class HostBounce implements CollectiveRunner {
    private static final long MAX_BUFFER_BYTES = 256 << 10;

    private enum Stage {
        DOWNLOADING,
        EXCHANGING,
        UPLOADING,
        DONE
    }

    private final Devices devices;
    private final DeferredEvents events;
    private final PhaseRunner phases;
    private final int rank;
    private Stage stage = Stage.DONE;
    private @Nullable Collective call;
    private @Nullable Download download;
    private Memory result = Memory.EMPTY;
    private Pending upload = Pending.DONE;

    public HostBounce(ExecutionResources shared, PhaseRunner phases, int rank) {
        this.devices = shared.devices();
        this.events = shared.events();
        this.phases = phases;
        this.rank = rank;
    }

    /** The call has to be of one phase, with one input and an output that is written whole. */
    public boolean suits(Collective call) {
        return call.count() > 0
                && call.sendCounts().length == 0
                && (devices.sendsEagerly(call.count() * call.type().byteSize()) || phases.needsHostMemory(call))
                && call.sequel() == null
                && call.initialBuffer() == null
                && !(call.reduceOp() instanceof CustomOp)
                && fits(call.sendBuffer())
                && fits(call.receiveBuffer());
    }

    private static boolean fits(@Nullable Buffer buffer) {
        return buffer == null || buffer.memory().bytes() <= MAX_BUFFER_BYTES;
    }

    @Override
    public void start(Collective next) {
        call = next;
        Buffer input = isBroadcastRoot(next) ? next.receiveBuffer() : next.sendBuffer();
        download = input != null && input.memory().isDevice() ? devices.download(input.memory(), Link.UNIQUE) : null;
        stage = Stage.DOWNLOADING;
    }

    private boolean isBroadcastRoot(Collective own) {
        return own.operation() == Operation.BROADCAST && own.root() == rank;
    }

    @Override
    public int advance() {
        Collective own = Objects.requireNonNull(call);
        Stage before = stage;
        int work = 0;
        if (stage == Stage.DOWNLOADING) {
            Memory downloaded = download == null ? Memory.EMPTY : download.poll();
            if (downloaded != null) {
                phases.start(onHost(own, Buffer.wrap(downloaded.segment(0, downloaded.bytes()), own.type())));
                stage = Stage.EXCHANGING;
            }
        }
        if (stage == Stage.EXCHANGING) {
            work = phases.advance();
            if (!phases.isRunning() && !events.isUrgent()) {
                beginUpload(own);
                stage = Stage.UPLOADING;
            }
        }
        if (stage == Stage.UPLOADING && upload.isDone()) {
            stage = Stage.DONE;
        }
        return stage == before ? work : work + 1;
    }

    private Collective onHost(Collective own, Buffer downloaded) {
        Buffer send = own.sendBuffer();
        Buffer recv = own.receiveBuffer();
        result = Memory.EMPTY;
        if (isBroadcastRoot(own)) {
            recv = downloaded;
        } else if (recv != null && recv.memory().isDevice()) {
            recv = Buffer.wrap(
                    MemorySegment.ofArray(new byte[(int) recv.memory().bytes()]), own.type());
            result = recv.memory();
        }
        return own.standIn(own.count(), send != null && send.memory().isDevice() ? downloaded : send, recv);
    }

    private void beginUpload(Collective own) {
        Buffer recv = own.receiveBuffer();
        if (recv != null) {
            upload = devices.upload(
                    result, recv.device(), pinned -> devices.queue().copy(pinned, 0, recv.memory(), 0, pinned.bytes()));
        }
    }

    @Override
    public boolean isRunning() {
        return stage != Stage.DONE;
    }

    @Override
    public void cancel() {
        if (download != null) {
            download.stop();
        }
        phases.cancel();
        upload.settle();
        stage = Stage.DONE;
    }

    @Override
    public String describe() {
        return stage == Stage.EXCHANGING ? phases.describe() : "waiting for its device";
    }
}
