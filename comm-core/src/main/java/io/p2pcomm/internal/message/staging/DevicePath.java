package io.p2pcomm.internal.message.staging;

import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.Link;
import org.jspecify.annotations.Nullable;

/** Moves device memory to and from one peer. It is all that the sending and receiving code sees of this package. */
public final class DevicePath {
    private final Devices devices;
    private final Exports exports;
    private final Imports imports;
    private final Link link;
    private final FrameQueue frames;
    private final boolean ipc;

    /** @param ipc whether each of the two ranks can map the other's device memory */
    public DevicePath(Devices devices, Link link, FrameQueue frames, boolean ipc) {
        this.devices = devices;
        this.exports = devices.exports();
        this.imports = new Imports(devices, link.peerMemory());
        this.link = link;
        this.frames = frames;
        this.ipc = ipc;
    }

    public boolean usesIpc() {
        return ipc;
    }

    /** Whether a send of this size from a device is better {@linkplain #download downloaded} and sent eagerly. */
    public boolean sendsEagerly(long bytes) {
        return devices.sendsEagerly(bytes);
    }

    /** Returns a small send's bytes on the heap. For {@code content}, see {@link Link#write}. */
    public Memory download(Memory source, long offset, long bytes, long content) {
        return staging().download(source, offset, bytes, content);
    }

    /** Returns the region under which the peer can map this memory, or {@link Wire#NO_LOAN} if it cannot. */
    public long lend(DeviceMemory memory) {
        return ipc ? exports.lend(memory, frames, devices.accelerator()) : Wire.NO_LOAN;
    }

    /**
     * Chooses how an accepted send leaves the device: lent from a pool on the device, lent from a pinned pool, or
     * streamed from that pool.
     *
     * @param receiverId the receiver's id for the transfer
     * @param toDevice whether the receive's memory is on a device too
     */
    public DeviceFeed feed(Memory source, long offset, long bytes, long receiverId, boolean toDevice) {
        Memory message = source.slice(offset, bytes);
        if (toDevice && ipc) {
            StagingPool relay = staging().relay();
            DeviceMemory memory = relay.memory().device();
            long region = memory == null ? Wire.NO_LOAN : lend(memory);
            if (region != Wire.NO_LOAN) {
                return new DeviceFeed(devices.accelerator(), link, frames, message, receiverId, relay, region);
            }
        }
        StagingPool pinned = staging().outgoing();
        SharedBlock block = pinned.memory().shared();
        long region = block != null && link.peerCanMap(block) ? exports.lend(block, frames) : Wire.NO_LOAN;
        return new DeviceFeed(devices.accelerator(), link, frames, message, receiverId, pinned, region);
    }

    /**
     * Starts copying one frame's payload to a device. The payload is the link's again on return.
     *
     * @param earlier the last upload of the same message, which ends before this one starts
     * @return the upload that now has to end before the message is whole
     */
    public Pending upload(Memory payload, long offset, Memory target, long targetOffset, long bytes, Pending earlier) {
        return bytes == 0 ? earlier : staging().upload(payload, offset, target, targetOffset, bytes, earlier);
    }

    /** Returns the device memory that an offer lends, or null to have the message sent another way. */
    public @Nullable Memory borrowWhole(long region, long offset, long bytes) {
        return imports.borrowWhole(region, offset, bytes);
    }

    /** Returns the staging pool that a piece is lent from. */
    public Memory borrowPiece(long region, long offset, long bytes, boolean toDevice) {
        return imports.borrowPiece(region, offset, bytes, toDevice);
    }

    /** Starts copying borrowed memory to a device. */
    public Pending copy(Memory borrowed, long offset, Memory target, long targetOffset, long bytes) {
        return devices.accelerator().copy(borrowed, offset, target, targetOffset, bytes);
    }

    public void onExport(Frame export, byte[] handle) {
        imports.add(export, handle);
    }

    /** Unmaps a region of the peer's and tells it so. No device may be reading the region. */
    public void onRecall(long region) {
        imports.remove(region);
        frames.send(Wire.RETURNED, region, 0, 0);
    }

    public void onReturned(long region) {
        exports.onReturned(frames, region);
    }

    /** Unmaps all of the peer's memory. No device may be reading it. */
    public void unmapAll() {
        imports.close();
    }

    /** Notes that the peer has ended, and so maps none of this rank's memory. */
    public void onPeerGone() {
        exports.forget(frames);
    }

    private DeviceStaging staging() {
        return devices.staging();
    }
}
