package io.p2pcomm.internal.cuda;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.cuda.kernel.Kernels;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.Halvings;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;

/**
 * Random floats on a device, which a peer reads before it trusts any other memory there. On a machine with a bad IOMMU or
 * PCIe set-up every driver call succeeds, and yet what one GPU reads of another is garbage.
 *
 * <p>Every exported handle names the pattern and its seed. Freeing memory that a peer has mapped is undefined, so the pattern
 * lasts as long as any of those exports, and the peer unmaps it along with the memory that it came with.
 */
final class KnownPattern {
    /** What {@link #offerWith} adds to a handle. */
    static final int OFFER_BYTES = MemoryHandle.BYTES + Long.BYTES;

    private static final int COUNT = 8 << 10;
    private static final long BYTES = (long) COUNT * Float.BYTES;

    private final long seed = ThreadLocalRandom.current().nextLong();
    private final AtomicInteger holds = new AtomicInteger(1);

    /** The pattern, and behind it room for what is read of a peer's. */
    private final CudaMemory memory;

    private final MemoryHandle handle;

    /** The seeds of the peers' patterns that this device has read correctly. */
    private final Set<Long> trusted = new HashSet<>();

    KnownPattern(Device device) {
        memory = CudaMemory.allocate(device, 2 * BYTES);
        try {
            memory.copy(Memory.of(values(seed, 1)), Memory.of(memory).slice(0, BYTES));
            handle = MemoryHandle.of(memory);
        } catch (CommException e) {
            memory.release();
            throw e;
        }
    }

    /** Twice a float is exact, so a kernel that adds the pattern to itself has a known result too. */
    private static MemorySegment values(long seed, int factor) {
        SplittableRandom random = new SplittableRandom(seed);
        MemorySegment values = MemorySegment.ofArray(new float[COUNT]);
        for (int i = 0; i < COUNT; i++) {
            values.setAtIndex(JAVA_FLOAT, i, factor * random.nextFloat(-1e6f, 1e6f));
        }
        return values;
    }

    /** Adds the pattern to the handle of other memory on this device. Thread-safe. */
    void offerWith(CudaMemory exported, ByteBuffer out) {
        holds.incrementAndGet();
        exported.alsoRelease(this::release);
        handle.writeTo(out);
        out.putLong(seed);
    }

    /**
     * Reads the pattern that came with a peer's memory, by copy and by kernel, unless this device has read it before.
     *
     * @throws CommException if it is not what the peer wrote
     */
    void verifyPeer(ByteBuffer offer, CudaMemory opened, Context reader, Stream stream, Kernels kernels) {
        if (offer.remaining() != OFFER_BYTES) {
            throw new CommException("its GPU had no room for the pattern by which a mapping is checked");
        }
        MemoryHandle peersHandle = MemoryHandle.read(offer);
        long peersSeed = offer.getLong();
        if (trusted.contains(peersSeed)) {
            return;
        }
        CudaMemory peers = peersHandle.open(reader);
        opened.alsoRelease(peers::release);
        long from = peers.address();
        require("copy", values(peersSeed, 1), stream, into -> stream.copy(from, true, into, true, BYTES));
        if (kernels.available()) {
            require(
                    "kernel",
                    values(peersSeed, 2),
                    stream,
                    into -> kernels.reduce(
                            stream, BuiltInOp.SUM, Halvings.NONE, DataType.FLOAT32, from, from, into, BYTES));
        }
        trusted.add(peersSeed);
    }

    private void require(String manner, MemorySegment expected, Stream stream, LongConsumer readInto) {
        Memory room = Memory.of(memory).slice(BYTES, BYTES);
        readInto.accept(room.address());
        stream.await();
        MemorySegment actual = MemorySegment.ofArray(new float[COUNT]);
        memory.copy(room, Memory.of(actual));
        if (actual.mismatch(expected) >= 0) {
            throw new CommException("a " + manner + " on " + memory.device()
                    + " read wrong bytes from it with no error; check this machine's IOMMU and PCIe ACS settings");
        }
    }

    /** Gives up one hold. Thread-safe. */
    void release() {
        if (holds.decrementAndGet() == 0) {
            memory.release();
        }
    }
}
