package io.p2pcomm.internal.message.staging;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.PeerMemory;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The regions that one peer has exported, mapped at first use and kept until they are recalled. A region's number is
 * never used again, so memory that is freed and allocated anew cannot be mistaken for the old.
 */
final class Imports {
    private final Devices devices;
    private final @Nullable PeerMemory heap;
    private final Map<Long, ImportedRegion> regions = new HashMap<>();

    Imports(Devices devices, @Nullable PeerMemory heap) {
        this.devices = devices;
        this.heap = heap;
    }

    void add(Frame export, byte[] handle) {
        if (regions.size() >= Wire.MAX_REGIONS || regions.containsKey(export.tag)) {
            throw new ProtocolException("exported a region twice, or more than " + Wire.MAX_REGIONS);
        }
        regions.put(export.tag, new ImportedRegion(handle, export.signature, export.count));
    }

    void remove(long number) {
        ImportedRegion region = regions.remove(number);
        if (region != null) {
            region.unmap();
        }
    }

    /** Returns the device memory that an offer lends, or null to have the message sent another way. */
    @Nullable
    Memory borrowWhole(long number, long offset, long bytes) {
        try {
            // A region that is missing was recalled: the sender has given up, and will say so.
            return regions.containsKey(number) ? borrowPiece(number, offset, bytes, true) : null;
        } catch (CommException _) {
            return null;
        }
    }

    Memory borrowPiece(long number, long offset, long bytes, boolean toDevice) {
        ImportedRegion region = regions.get(number);
        if (region == null || (region.isDevice() && !toDevice)) {
            throw new ProtocolException("lent from region " + number + ", which cannot be read here");
        }
        Memory memory = region.map(toDevice);
        if (offset < 0 || bytes > memory.bytes() - offset) {
            throw new ProtocolException("lent " + bytes + " bytes at " + offset + " of a region of " + memory.bytes());
        }
        return memory;
    }

    void close() {
        regions.values().forEach(ImportedRegion::unmap);
        regions.clear();
    }

    /** Device memory behind a handle, or a staging pool in the peer's shared heap. */
    private final class ImportedRegion {
        private final byte[] handle;
        private final long heapOffset;
        private final long bytes;
        private @Nullable Memory mapped;
        private boolean pinned;

        ImportedRegion(byte[] handle, long heapOffset, long bytes) {
            this.handle = handle;
            this.heapOffset = heapOffset;
            this.bytes = bytes;
        }

        boolean isDevice() {
            return handle.length > 0;
        }

        Memory map(boolean toDevice) {
            Memory memory = mapped;
            if (memory == null) {
                memory = isDevice() ? Memory.of(devices.accelerator().open(handle)) : mapPool();
                mapped = memory;
            }
            if (toDevice && !isDevice() && !pinned) {
                devices.accelerator().pin(memory);
                pinned = true;
            }
            return memory;
        }

        private Memory mapPool() {
            if (heap == null) {
                throw new ProtocolException("lent host memory from another host");
            }
            try {
                return heap.map(heapOffset, bytes);
            } catch (IOException e) {
                throw new CommException("cannot map a peer's staging memory: " + e.getMessage(), e);
            }
        }

        void unmap() {
            DeviceMemory device = mapped == null ? null : mapped.device();
            if (device != null) {
                device.release();
            } else if (mapped != null && pinned) {
                devices.accelerator().unpin(mapped);
            }
        }
    }
}
