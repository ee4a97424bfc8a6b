package io.p2pcomm.internal.message.staging;

import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The memory that peers may map, and who has been told of each region. Freeing device memory that a peer has open is
 * undefined, so a region is recalled first. One that a silent peer holds is never freed: the peer may yet wake.
 *
 * <p>A peer is known here by the queue of frames to it.
 */
public final class Exports {
    private final IdentityHashMap<Object, ExportedRegion> byMemory = new IdentityHashMap<>();
    private final Map<Long, ExportedRegion> recalled = new HashMap<>();
    private long lastNumber = Wire.HEAP;

    Exports() {}

    /** Lets peers map the memory, from the first message that is sent from it. */
    public void allow(DeviceMemory memory, byte[] handle) {
        byMemory.put(memory, new ExportedRegion(++lastNumber, handle, false));
    }

    /** As {@link #allow}, for memory whose owner will wait for its return. */
    public void register(DeviceMemory memory, byte[] handle) {
        byMemory.put(memory, new ExportedRegion(++lastNumber, handle, true));
    }

    /** Runs {@code whenReturned} as soon as no peer has the memory mapped, which may be at once. */
    public void recall(DeviceMemory memory, Runnable whenReturned) {
        ExportedRegion region = byMemory.remove(memory);
        if (region == null || region.borrowers.isEmpty()) {
            whenReturned.run();
            return;
        }
        region.whenReturned = whenReturned;
        recalled.put(region.number, region);
        region.borrowers.forEach(peer -> peer.send(Wire.RECALL, region.number, 0, 0));
    }

    /** Whether a peer that can still answer has yet to return something. */
    public boolean isRecalling() {
        return !recalled.isEmpty()
                && recalled.values().stream()
                        .anyMatch(region -> region.borrowers.stream().anyMatch(peer -> !peer.isClosed()));
    }

    /** Returns the region under which the peer knows the memory, or {@code NO_LOAN} if it may not be exported. */
    long lend(DeviceMemory memory, FrameQueue peer) {
        ExportedRegion region = byMemory.get(memory);
        if (region == null || byMemory.size() >= Wire.MAX_REGIONS / 2) {
            return Wire.NO_LOAN;
        }
        if (region.borrowers.add(peer)) {
            long kind = region.registered ? Wire.REGISTERED : 0;
            Frame header = peer.header().set(Wire.EXPORT, region.handle.length, 0, region.number, 0, kind);
            peer.send(header, Memory.of(region.handle));
        }
        return region.number;
    }

    /** Returns the region under which the peer knows a staging pool in the shared heap. */
    long lend(SharedBlock pool, FrameQueue peer) {
        ExportedRegion region =
                byMemory.computeIfAbsent(pool, _ -> new ExportedRegion(++lastNumber, new byte[0], false));
        if (region.borrowers.add(peer)) {
            peer.send(Wire.EXPORT, region.number, pool.fileOffset(), pool.bytes());
        }
        return region.number;
    }

    void onReturned(FrameQueue peer, long number) {
        ExportedRegion region = recalled.get(number);
        if (region != null && region.borrowers.remove(peer) && region.borrowers.isEmpty()) {
            recalled.remove(number);
            if (region.whenReturned != null) {
                region.whenReturned.run();
            }
        }
    }

    /** Notes that a peer has unmapped everything, by ending. */
    void forget(FrameQueue peer) {
        byMemory.values().forEach(region -> region.borrowers.remove(peer));
        List.copyOf(recalled.keySet()).forEach(number -> onReturned(peer, number));
    }

    private static final class ExportedRegion {
        final long number;
        final byte[] handle;
        final boolean registered;
        final Set<FrameQueue> borrowers = new HashSet<>();

        @Nullable
        Runnable whenReturned;

        ExportedRegion(long number, byte[] handle, boolean registered) {
            this.registered = registered;
            this.handle = handle;
            this.number = number;
        }
    }
}
