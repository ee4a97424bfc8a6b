package io.p2pcomm.internal.message;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.SharedBlock;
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
 */
public final class Exports {
    private final Devices devices;
    private final IdentityHashMap<Object, Region> byMemory = new IdentityHashMap<>();
    private final Map<Long, Region> recalled = new HashMap<>();
    private long lastNumber = Wire.HEAP;

    Exports(Devices devices) {
        this.devices = devices;
    }

    /** Lets peers map the memory, from the first message that is sent from it. */
    public void allow(DeviceMemory memory) {
        byMemory.put(memory, new Region(++lastNumber));
    }

    /** Runs {@code whenReturned} as soon as no peer has the memory mapped, which may be at once. */
    public void recall(DeviceMemory memory, Runnable whenReturned) {
        Region region = byMemory.remove(memory);
        if (region == null || region.borrowers.isEmpty()) {
            whenReturned.run();
            return;
        }
        region.whenReturned = whenReturned;
        recalled.put(region.number, region);
        region.borrowers.forEach(peer -> peer.frames.send(Wire.RECALL, region.number, 0, 0));
    }

    /** Whether a peer that can still answer has yet to return something. */
    public boolean isRecalling() {
        return !recalled.isEmpty()
                && recalled.values().stream()
                        .anyMatch(region -> region.borrowers.stream().anyMatch(peer -> !peer.isIgnored()));
    }

    /** Returns the region under which the peer knows the memory, or {@code NO_LOAN} if it may not be exported. */
    long lend(DeviceMemory memory, Peer peer) {
        Region region = byMemory.get(memory);
        if (region == null || byMemory.size() >= Wire.MAX_REGIONS / 2) {
            return Wire.NO_LOAN;
        }
        if (!region.borrowers.contains(peer)) {
            byte[] handle;
            try {
                handle = devices.accelerator().export(memory);
            } catch (CommException _) {
                // Pool and virtual-memory allocations have no handle; they pass through the library's own buffer.
                return Wire.NO_LOAN;
            }
            region.borrowers.add(peer);
            peer.frames.send(
                    peer.frames.header().set(Wire.EXPORT, handle.length, 0, region.number, 0, 0), Memory.of(handle));
        }
        return region.number;
    }

    /** Returns the region under which the peer knows a staging pool in the shared heap. */
    long lend(SharedBlock pool, Peer peer) {
        Region region = byMemory.computeIfAbsent(pool, _ -> new Region(++lastNumber));
        if (region.borrowers.add(peer)) {
            peer.frames.send(Wire.EXPORT, region.number, pool.fileOffset(), pool.bytes());
        }
        return region.number;
    }

    void onReturned(Peer peer, long number) {
        Region region = recalled.get(number);
        if (region != null && region.borrowers.remove(peer) && region.borrowers.isEmpty()) {
            recalled.remove(number);
            if (region.whenReturned != null) {
                region.whenReturned.run();
            }
        }
    }

    /** Notes that a peer has unmapped everything, by ending. */
    void forget(Peer peer) {
        byMemory.values().forEach(region -> region.borrowers.remove(peer));
        List.copyOf(recalled.keySet()).forEach(number -> onReturned(peer, number));
    }

    private static final class Region {
        final long number;
        final Set<Peer> borrowers = new HashSet<>();

        @Nullable
        Runnable whenReturned;

        Region(long number) {
            this.number = number;
        }
    }
}
