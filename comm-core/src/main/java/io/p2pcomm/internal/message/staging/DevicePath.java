package io.p2pcomm.internal.message.staging;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.DeviceQueue;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Moves device memory to and from one peer. It is all that the sending and receiving code sees of this package.
 *
 * <p>A pair uses IPC until a handle fails to open, which it also does if the mapping reads wrongly. From then on the pair
 * stages its messages, in both directions.
 */
public final class DevicePath {
    private static final int MAX_REASON_CHARS = 400;

    /** One of this rank's relays, as one of the peer's devices reads it. */
    private record RelayMapping(long region, long reader) {}

    private final int peer;
    private final Devices devices;
    private final Exports exports;
    private final Imports imports;
    private final Link link;
    private final FrameQueue frames;

    /** For each mapping that the peer has been asked for, whether it has answered. */
    private final Map<RelayMapping, Boolean> relayMappings = new HashMap<>();

    private String whyNotIpc;

    /** The two ranks try to map each other's device memory unless {@code whyNotIpc} gives a reason. */
    public DevicePath(int peer, Devices devices, Link link, FrameQueue frames, String whyNotIpc) {
        this.peer = peer;
        this.devices = devices;
        this.exports = devices.exports();
        this.imports = new Imports(devices, link.peerMemory());
        this.link = link;
        this.frames = frames;
        this.whyNotIpc = whyNotIpc;
    }

    /** Empty while the pair uses IPC. */
    public String whyNotIpc() {
        return whyNotIpc;
    }

    private boolean usesIpc() {
        return whyNotIpc.isEmpty();
    }

    /** Whether a send of this size from a device is better {@linkplain #download downloaded} and sent eagerly. */
    public boolean sendsEagerly(long bytes) {
        return devices.sendsEagerly(bytes);
    }

    /** For {@code content}, see {@link Link#write}. */
    public Download download(Memory message, long content) {
        return devices.download(message, content);
    }

    /** See {@link Devices#upload}. */
    public Pending upload(Memory payload, Device reader, Function<Memory, Pending> take) {
        return devices.upload(payload, reader, take);
    }

    /** Returns the region under which the peer can map this memory, or {@link Wire#NO_LOAN} if it cannot. */
    public long lend(DeviceMemory memory) {
        return usesIpc() ? exports.lend(memory, frames) : Wire.NO_LOAN;
    }

    /**
     * Chooses how an accepted send leaves the device: lent from a relay on the device, lent from a pinned pool, or
     * streamed from that pool. Returns null while the relay is being set up.
     *
     * @param receiverId the receiver's id for the transfer
     * @param reader the number of the peer's device that receives, or {@link Wire#TO_HOST}
     */
    public @Nullable DeviceFeed feed(Memory message, long receiverId, long reader) {
        if (reader != Wire.TO_HOST && usesIpc()) {
            try {
                StagingPool relay = devices.relay(message.location());
                if (relay == null) {
                    return null;
                }
                long region = lend(Objects.requireNonNull(relay.memory().device()));
                if (region != Wire.NO_LOAN) {
                    return isMappedByPeer(new RelayMapping(region, reader))
                            ? new DeviceFeed(devices.queue(), link, frames, message, receiverId, relay, region)
                            : null;
                }
            } catch (CommException full) {
                devices.onIpcFailed("there is no relay for wrapped buffers: " + full.getMessage());
            }
        }
        StagingPool pinned = devices.outgoingPool(message.location());
        SharedBlock block = pinned.memory().shared();
        long region = block != null && link.peerCanMap(block) ? exports.lend(block, frames) : Wire.NO_LOAN;
        return new DeviceFeed(devices.queue(), link, frames, message, receiverId, pinned, region);
    }

    /** Pieces cannot be taken back, so none is lent before the peer has said that it can read them. */
    private boolean isMappedByPeer(RelayMapping mapping) {
        return relayMappings.computeIfAbsent(mapping, _ -> {
            frames.send(Wire.MAP, mapping.region, 0, mapping.reader);
            return false;
        });
    }

    public void onMap(long region, long reader) {
        if (reader < 0 || reader > Integer.MAX_VALUE || !devices.isPresent()) {
            throw new ProtocolException("asked for a mapping on device " + reader);
        }
        open(region, Device.cuda((int) reader), opened -> {
            if (opened) {
                frames.send(Wire.MAPPED, region, 0, reader);
            }
        });
    }

    public void onMapped(long region, long reader) {
        relayMappings.replace(new RelayMapping(region, reader), true);
    }

    /**
     * Maps a region of the peer's device memory for a device to read, and says whether it can now be {@linkplain #borrow
     * borrowed}. The answer comes under the rank's lock, at once if the region has been mapped before.
     */
    public void open(long region, Device reader, Consumer<Boolean> answer) {
        CompletableFuture<DeviceMemory> mapping = usesIpc() ? imports.open(region, reader) : null;
        if (mapping == null) {
            answer.accept(false);
            return;
        }
        devices.queue().whenDone(mapping, () -> {
            if (frames.isClosed()) {
                return;
            }
            if (imports.open(region, reader) == null) {
                // It was recalled meanwhile, by a sender that has given up and will say so.
                answer.accept(false);
                return;
            }
            try {
                DeviceQueue.resultOf(mapping);
            } catch (CommException refused) {
                giveUpIpc(String.valueOf(refused.getMessage()));
            }
            answer.accept(!mapping.isCompletedExceptionally());
        });
    }

    private void giveUpIpc(String reason) {
        devices.onIpcFailed("the memory of rank " + peer + " of the job cannot be mapped: " + reason);
        if (usesIpc()) {
            whyNotIpc = reason;
            byte[] text = reason.substring(0, Math.min(reason.length(), MAX_REASON_CHARS))
                    .getBytes(StandardCharsets.UTF_8);
            frames.send(frames.header().set(Wire.NO_IPC, text.length, 0, 0, 0, 0), Memory.of(text));
        }
    }

    public void onNoIpc(byte[] text) {
        String reason = new String(text, StandardCharsets.UTF_8);
        if (usesIpc()) {
            whyNotIpc = "on the peer, " + reason;
        }
        devices.requireStagingAllowed("rank " + peer + " of the job cannot map this rank's memory: " + reason);
    }

    /** Returns the whole of a region that the peer lends from. The reader may be the CPU. */
    public Memory borrow(long region, long offset, long bytes, Device reader) {
        return imports.borrow(region, offset, bytes, reader);
    }

    /** Starts copying borrowed memory to a device. */
    public Pending copy(Memory borrowed, Memory target) {
        return devices.queue().copy(borrowed, 0, target, 0, target.bytes());
    }

    public void onExport(Frame export, byte[] handle) {
        imports.add(export, handle);
    }

    /** Unmaps a region of the peer's, once no device reads it, and then tells the peer. */
    public void onRecall(long region) {
        imports.remove(region, () -> frames.send(Wire.RETURNED, region, 0, 0));
    }

    /** See {@link Imports#shunRegistered}. */
    public void shunRegistered() {
        imports.shunRegistered();
    }

    public void onReturned(long region) {
        exports.onReturned(frames, region);
    }

    /** Unmaps all of the peer's memory, once no device reads it, and then runs the action under the rank's lock. */
    public void unmapAll(Runnable then) {
        imports.removeAll();
        imports.whenUnmapped(then);
    }

    /** Notes that the peer has ended, and so maps none of this rank's memory. */
    public void onPeerGone() {
        exports.forget(frames);
    }
}
