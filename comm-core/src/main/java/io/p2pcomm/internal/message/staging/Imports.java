package io.p2pcomm.internal.message.staging;

import io.p2pcomm.CommException;
import io.p2pcomm.Device;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.PeerMemory;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/**
 * The regions that one peer has exported, mapped at first use and kept until they are recalled. A region's number is
 * never used again, so memory that is freed and allocated anew cannot be mistaken for the old.
 */
final class Imports {
    private static final CompletableFuture<?> AT_ONCE = CompletableFuture.completedFuture(true);

    private final Devices devices;
    private final @Nullable PeerMemory heap;
    private final Map<Long, ImportedRegion> regions = new HashMap<>();

    /** The device thread works in order, so this ends after every unmapping so far. */
    private CompletableFuture<?> lastUnmapping = AT_ONCE;

    private boolean shunsRegistered;
    private boolean closed;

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

    /** Starts mapping device memory for a device to read, unless that has been done. Null if it is too late. */
    @Nullable
    CompletableFuture<DeviceMemory> open(long number, Device reader) {
        ImportedRegion region = regions.get(number);
        if (region == null || !region.isDevice() || closed || (shunsRegistered && region.isRegistered())) {
            return null;
        }
        return region.mappings.computeIfAbsent(reader, _ -> devices.queue().open(region.handle, reader));
    }

    /** Returns a staging pool in the peer's shared heap, or device memory that has been {@linkplain #open opened}. */
    Memory borrow(long number, long offset, long bytes, Device reader) {
        ImportedRegion region = regions.get(number);
        Memory memory = region == null ? null : region.isDevice() ? region.opened(reader) : region.pool(reader);
        if (memory == null) {
            throw new ProtocolException("lent from region " + number + ", which cannot be read here");
        }
        if (offset < 0 || bytes > memory.bytes() - offset) {
            throw new ProtocolException("lent " + bytes + " bytes at " + offset + " of a region of " + memory.bytes());
        }
        return memory;
    }

    /** Unmaps a region once the copies that have been started are over, and then runs the action under the rank's lock. */
    void remove(long number, Runnable then) {
        ImportedRegion region = regions.remove(number);
        if (region != null) {
            region.unmap();
        }
        after(region == null ? lastUnmapping : region.unmapping, then);
    }

    /**
     * Unmaps the memory that the peer's caller has registered, and maps none again; nothing may be reading it. Its
     * {@code close} waits for the unmapping, which would wait for a stream, which may wait for that caller's next call.
     */
    void shunRegistered() {
        shunsRegistered = true;
        regions.values().stream().filter(ImportedRegion::isRegistered).forEach(ImportedRegion::unmap);
    }

    /** No device memory is opened after this, as the peer is about to be told that it may free it all. */
    void removeAll() {
        closed = true;
        regions.values().forEach(ImportedRegion::unmap);
        regions.clear();
    }

    /** Runs an action under the rank's lock as soon as all that has been removed is unmapped. */
    void whenUnmapped(Runnable action) {
        after(lastUnmapping, action);
    }

    private void after(CompletableFuture<?> unmapping, Runnable action) {
        if (unmapping.isDone()) {
            action.run();
        } else {
            devices.queue().whenDone(unmapping, action);
        }
    }

    /** Device memory behind a handle, or a staging pool in the peer's shared heap. */
    private final class ImportedRegion {
        private final byte[] handle;
        private final long heapOffset;
        private final long bytes;

        /** A handle is opened for each device that reads it. */
        private final Map<Device, CompletableFuture<DeviceMemory>> mappings = new HashMap<>();

        private @Nullable Memory pool;
        private boolean pinned;
        private CompletableFuture<?> unmapping = AT_ONCE;

        ImportedRegion(byte[] handle, long heapOffset, long bytes) {
            this.handle = handle;
            this.heapOffset = heapOffset;
            this.bytes = bytes;
        }

        boolean isDevice() {
            return handle.length > 0;
        }

        boolean isRegistered() {
            return isDevice() && bytes == Wire.REGISTERED;
        }

        @Nullable
        Memory opened(Device reader) {
            CompletableFuture<DeviceMemory> mapping = mappings.get(reader);
            return mapping != null && mapping.state() == Future.State.SUCCESS ? Memory.of(mapping.resultNow()) : null;
        }

        Memory pool(Device reader) {
            if (pool == null) {
                pool = mapPool();
            }
            if (reader.isCuda() && !pinned) {
                devices.queue().pin(pool, reader);
                pinned = true;
            }
            return pool;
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
            for (CompletableFuture<DeviceMemory> mapping : mappings.values()) {
                unmapping = lastUnmapping = devices.queue().unmap(mapping);
            }
            mappings.clear();
            if (pool != null && pinned) {
                unmapping = lastUnmapping = devices.queue().unpin(pool);
            }
        }
    }
}
