package io.p2pcomm.internal.transport.fabric;

import static io.p2pcomm.internal.transport.fabric.Abi.*;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Words;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * A reliable-datagram endpoint, with a domain of its own so that closing it ends every access to memory. It takes only
 * messages whose tag comes from its random secret. Needs the rank's lock.
 */
final class FabricEndpoint implements AutoCloseable {
    /** Where short messages go, whose bytes are valid for the call only. */
    @FunctionalInterface
    interface MessageSink {
        void onMessage(long address, long bytes);
    }

    /** Told when a send or a receive that it was started with has ended. */
    @FunctionalInterface
    interface EndListener {
        void onEnded(long bytes);
    }

    /** How to reach another endpoint. */
    record Destination(long address, long secret) {}

    static final int NO_DESCRIPTOR = -1;

    private static final int BATCH = 16;
    private static final SecureRandom RANDOM = new SecureRandom();

    private final FabricProvider provider;
    private final FabricMemory memory;
    private final MessageSink sink;
    private final Arena arena = Arena.ofShared();
    private final long scratch = arena.allocate(ROOM_BYTES, Long.BYTES).address();
    private final long result = arena.allocate(Long.BYTES, Long.BYTES).address();
    private final long entries = arena.allocate(BATCH * ENTRY_BYTES, Long.BYTES).address();
    private final long secret = RANDOM.nextLong();
    private final long tagMask;
    private final long injectBytes;
    private final long mode;

    /** By the index of an operation's context. The first ones belong to the slots, which receive short messages. */
    private final long contexts;

    private final @Nullable EndListener[] onDone;
    private final long[] regions;
    private final int[] unusedContexts;
    private int unused;
    private final ArrayDeque<Integer> slotsToPost = new ArrayDeque<>();

    private long fabric;
    private long domain;
    private long addresses;
    private long queue;
    private long endpoint;
    private long ringsRegion;
    private long slotsRegion;
    private int waitDescriptor = NO_DESCRIPTOR;
    private boolean closed;

    /** Whether {@link #drain} has to come before the endpoint is closed. */
    private boolean drains;

    /** The number of the last error of an operation, or zero. Such an operation never ends. */
    private long error;

    /** @param operations how many sends and long receives may be under way */
    FabricEndpoint(FabricProvider provider, FabricMemory memory, int ranks, int operations, MessageSink sink) {
        this.provider = provider;
        this.memory = memory;
        this.sink = sink;
        long tagFormat = ENDPOINT_TAG_FORMAT.get(INFO_ENDPOINT.get(provider.info));
        this.tagMask = -1L >>> Long.numberOfLeadingZeros(tagFormat);
        this.injectBytes = TX_INJECT_SIZE.get(INFO_TX.get(provider.info));
        this.mode = DOMAIN_MR_MODE.get(INFO_DOMAIN.get(provider.info));

        int count = memory.slots + operations;
        this.contexts =
                arena.allocate((long) count * CONTEXT_BYTES, CONTEXT_BYTES).address();
        this.onDone = new EndListener[count];
        this.regions = new long[count];
        this.unusedContexts = new int[operations];
        while (unused < operations) {
            unusedContexts[unused] = count - 1 - unused++;
        }
        try {
            Libfabric.keepingSignals(() -> open(ranks, count));
        } catch (RuntimeException | Error e) {
            close();
            throw e;
        }
    }

    private long open(int ranks, int completions) {
        long info = provider.info;
        fabric = made((int) provider.library.call("fi_fabric", INFO_FABRIC.get(info), result, 0), "open its fabric");
        domain = made(OPEN_DOMAIN.call(fabric, info, result, 0), "open its card");
        AV_COUNT.set(clearScratch(), ranks);
        addresses = made(OPEN_AV.call(domain, scratch, result, 0), "make a table of addresses");
        CQ_SIZE.set(clearScratch(), completions);
        CQ_FORMAT.set(scratch, FI_CQ_FORMAT_MSG);
        CQ_WAIT.set(scratch, FI_WAIT_FD);
        if (OPEN_CQ.call(domain, scratch, result, 0) == 0) {
            queue = Words.get(result);
            if (CONTROL.call(queue, FI_GETWAIT, result) == 0) {
                waitDescriptor = Memory.NATIVE.get(JAVA_INT, result);
            }
        } else {
            // EFA has nothing to sleep on.
            CQ_WAIT.set(scratch, FI_WAIT_NONE);
            queue = made(OPEN_CQ.call(domain, scratch, result, 0), "make a completion queue");
        }
        endpoint = made(OPEN_ENDPOINT.call(domain, info, result, 0), "make an endpoint");
        provider.check(BIND.call(endpoint, addresses, 0), "bind its addresses");
        provider.check(BIND.call(endpoint, queue, FI_SEND | FI_RECV), "bind its completion queue");
        provider.check(CONTROL.call(endpoint, FI_ENABLE, 0), "start its endpoint");
        ringsRegion = register(memory.rings.address(), memory.rings.byteSize(), FI_SEND);
        slotsRegion = register(memory.slot(0), (long) memory.slots * memory.messageBytes, FI_RECV);
        drains = slotsRegion != 0 && provider.name().endsWith(";ofi_rxm");
        for (int slot = 0; slot < memory.slots; slot++) {
            post(slot);
        }
        return 0;
    }

    private long made(int status, String action) {
        provider.check(status, action);
        return Words.get(result);
    }

    private long clearScratch() {
        Memory.NATIVE.asSlice(scratch, ROOM_BYTES).fill((byte) 0);
        return scratch;
    }

    /** Returns the region, or zero if the provider needs none. */
    private long register(long address, long bytes, long access) {
        if ((mode & FI_MR_LOCAL) == 0) {
            return 0;
        }
        long keyBits = Math.min(Long.SIZE - 1, Byte.SIZE * DOMAIN_KEY_SIZE.get(INFO_DOMAIN.get(provider.info)));
        long key = RANDOM.nextLong() >>> (Long.SIZE - keyBits);
        long region = made(REGISTER.call(domain, address, bytes, access, 0, key, 0, result, 0), "register memory");
        if ((mode & FI_MR_ENDPOINT) != 0) {
            int status = BIND.call(region, endpoint, 0);
            status = status == 0 ? CONTROL.call(region, FI_ENABLE, 0) : status;
            if (status != 0) {
                release(region);
                provider.check(status, "bind memory to its endpoint");
            }
        }
        return region;
    }

    private static long descriptor(long region) {
        return region == 0 ? 0 : REGION_DESCRIPTOR.get(region);
    }

    /** Whether the rings stay registered between their messages. */
    boolean exposesRings() {
        return ringsRegion != 0;
    }

    /** This endpoint's secret and address, which only ranks that have proved the job's secret may see. */
    byte[] card() {
        Words.put(result, ROOM_BYTES);
        provider.check(GET_NAME.call(endpoint, scratch, result), "name its endpoint");
        byte[] name = Memory.NATIVE.asSlice(scratch, Words.get(result)).toArray(JAVA_BYTE);
        return ByteBuffer.allocate(Long.BYTES + name.length)
                .putLong(secret)
                .put(name)
                .array();
    }

    /** Takes another endpoint's {@link #card}. Returns null if that makes no sense to this one. */
    @Nullable
    Destination resolve(byte[] card) {
        if (card.length <= Long.BYTES || card.length > ROOM_BYTES) {
            return null;
        }
        Memory.of(card).copyTo(Long.BYTES, clearScratch(), card.length - Long.BYTES);
        return INSERT.call(addresses, scratch, 1, result, 0, 0) == 1
                ? new Destination(Words.get(result), ByteBuffer.wrap(card).getLong())
                : null;
    }

    boolean injects(long bytes) {
        return bytes <= injectBytes;
    }

    /** Sends a short message whose memory is free on return. Like the methods below, it returns false if it has to be tried again. */
    boolean inject(Destination to, long address, long bytes) {
        return taken(Libfabric.call(
                INJECT.of(endpoint), endpoint, address, bytes, to.address, to.secret & tagMask, 0, 0, 0, 0));
    }

    /**
     * Starts a send. Channel zero takes a message from the rings to the peer's slots. Any other takes it to the {@link #receive}
     * on that channel, from memory that is registered until it has gone.
     */
    boolean send(Destination to, long channel, long address, long bytes, EndListener done) {
        long region = channel == 0 ? 0 : register(address, bytes, FI_SEND);
        long descriptor = descriptor(channel == 0 ? ringsRegion : region);
        long tag = (to.secret + channel) & tagMask;
        long context = nextContext(region, done);
        return started(Libfabric.call(
                SEND.of(endpoint), endpoint, address, bytes, descriptor, to.address, tag, context, 0, 0));
    }

    boolean receive(long channel, long address, long bytes, EndListener done) {
        long region = register(address, bytes, FI_RECV);
        return started(receive(channel, address, bytes, region, nextContext(region, done)));
    }

    private long receive(long channel, long address, long bytes, long region, long context) {
        long tag = (secret + channel) & tagMask;
        return Libfabric.call(
                RECEIVE.of(endpoint), endpoint, address, bytes, descriptor(region), FI_ADDR_UNSPEC, tag, 0, context, 0);
    }

    private long nextContext(long region, EndListener done) {
        int index = unusedContexts[--unused];
        regions[index] = region;
        onDone[index] = done;
        return contexts + (long) index * CONTEXT_BYTES;
    }

    private boolean started(long status) {
        if (status != 0) {
            giveBack(unusedContexts[unused]);
        }
        return taken(status);
    }

    private boolean taken(long status) {
        if (status != 0 && status != -FI_EAGAIN) {
            error = status;
        }
        return status == 0;
    }

    private void giveBack(int index) {
        regions[index] = release(regions[index]);
        onDone[index] = null;
        unusedContexts[unused++] = index;
    }

    private void post(int slot) {
        long context = contexts + (long) slot * CONTEXT_BYTES;
        if (!taken(receive(0, memory.slot(slot), memory.messageBytes, slotsRegion, context))) {
            slotsToPost.add(slot);
        }
    }

    /** Lets the provider work, and handles what has ended. Returns how many operations that were. */
    int poll() {
        if (!slotsToPost.isEmpty()) {
            post(slotsToPost.remove());
        }
        long read = Libfabric.call(READ.of(queue), queue, entries, BATCH, 0, 0, 0, 0, 0, 0);
        for (int i = 0; i < read && !closed; i++) {
            long entry = entries + (long) i * ENTRY_BYTES;
            complete((int) ((ENTRY_CONTEXT.get(entry) - contexts) / CONTEXT_BYTES), ENTRY_LENGTH.get(entry));
        }
        if (read == -FI_EAVAIL && READ_ERROR.call(queue, clearScratch(), 0) > 0) {
            error = ERROR_NUMBER.get(scratch);
            return 1;
        }
        return (int) Math.max(read, 0);
    }

    private void complete(int index, long bytes) {
        EndListener done = onDone[index];
        if (done != null) {
            giveBack(index);
            done.onEnded(bytes);
        } else if (index < memory.slots) {
            sink.onMessage(memory.slot(index), bytes);
            if (!closed) {
                post(index);
            }
        }
    }

    long error() {
        return error;
    }

    boolean hasOperations() {
        return unused < unusedContexts.length;
    }

    /** Returns a descriptor that becomes readable when there is work, or {@link #NO_DESCRIPTOR} if none can be relied on now. */
    int prepareToSleep() {
        Words.put(result, queue);
        return waitDescriptor != NO_DESCRIPTOR && TRY_WAIT.call(fabric, result, 1) == 0
                ? waitDescriptor
                : NO_DESCRIPTOR;
    }

    /**
     * On return the provider, the card and every peer have lost their access to this process's memory. If a full stack or heap
     * breaks it off, the next call goes on from there.
     */
    @Override
    public void close() {
        closed = true;
        for (int i = 0; drains && endpoint != 0 && i < onDone.length; i++) {
            if (i < memory.slots || onDone[i] != null) {
                Libfabric.call(CANCEL.of(endpoint), endpoint, contexts + (long) i * CONTEXT_BYTES, 0, 0, 0, 0, 0, 0, 0);
            }
        }
        // An endpoint may use its regions as it closes, but it refuses to close while any is bound to it.
        if (!drains && (mode & FI_MR_ENDPOINT) == 0) {
            endpoint = release(endpoint);
        }
        for (int i = 0; i < regions.length; i++) {
            regions[i] = release(regions[i]);
        }
        ringsRegion = release(ringsRegion);
        slotsRegion = release(slotsRegion);
        if (drains && endpoint != 0) {
            drain();
        }
        endpoint = release(endpoint);
        queue = release(queue);
        addresses = release(addresses);
        domain = release(domain);
        fabric = release(fabric);
        if (arena.scope().isAlive()) {
            arena.close();
        }
    }

    /**
     * ofi_rxm answers a long message even after it has freed the connection, which ends the JVM. With no receive posted and no
     * memory registered, no more of those can begin or succeed. This lets it handle the ones that have, of which a poll may
     * show no sign.
     */
    private void drain() {
        for (int polls = BATCH * onDone.length; polls > 0; polls--) {
            if (Libfabric.call(READ.of(queue), queue, entries, BATCH, 0, 0, 0, 0, 0, 0) == -FI_EAVAIL) {
                Libfabric.call(READ_ERROR.of(queue), queue, clearScratch(), 0, 0, 0, 0, 0, 0, 0);
            }
        }
    }

    /** Closes an object, if there is one, and returns zero. Nothing can be done about a failure. */
    private static long release(long object) {
        if (object != 0) {
            Libfabric.call(CLOSE.of(object), object, 0, 0, 0, 0, 0, 0, 0, 0);
        }
        return 0;
    }
}
