package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Poller;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One rank's links over libfabric, which share an endpoint, and the poller for them and the rank's sockets. All but {@link #wakeup}
 * needs the rank's lock.
 *
 * <p>libfabric cannot cancel a transfer that has matched. So when a call fails while the provider has its buffer, the rank closes
 * the endpoint, which begins a new <i>epoch</i>. It opens another and reports that over TCP. Each peer that hears of a later epoch
 * does the same, which rids it of its own half-done transfers. Then each link sends again what was not delivered, so calls that
 * have not failed only see a pause.
 */
public final class Fabric implements Poller {
    /** How often links look for frames that are not getting through. */
    static final long CHECK_NANOS = 100_000_000;

    /** How long after an error or a peer's end the endpoint is renewed. Most jobs that are ending have ended by then. */
    private static final int CHECKS_UNTIL_RENEWAL = 10;

    /** The sockets carry no data, and reading them takes a system call. */
    private static final long SOCKET_NANOS = 100_000;

    private static final long SHORTEST_NAP_NANOS = 50_000;
    private static final long LONGEST_NAP_NANOS = 2_000_000;

    /** A provider may need several polls before a message that has reached the host is complete. */
    private static final int QUIET_POLLS = 8;

    private static final int MOST_POLLS = 1024;

    final FabricProvider provider;
    final FabricMemory memory;
    final long stallNanos;

    private final SocketPoller sockets;
    private final int rank;
    private final @Nullable FabricLink[] byRank;
    private final List<FabricLink> links = new ArrayList<>();
    private final ArrayDeque<FabricLink> turns;
    private final MemorySegment acknowledgement = Arena.ofAuto().allocate(FabricHeader.BYTES, Long.BYTES);
    private @Nullable FabricEndpoint endpoint;
    private @Nullable FabricEndpoint closing;
    private long epoch;
    private long rewoundEpoch;
    private long openedEpoch;
    private int checksUntilRenewal;
    private long lastError;
    private boolean closed;

    /** Some providers' descriptors stay readable, which would turn every sleep into a spin. */
    private boolean wokenInVain;

    private long nextCheck = System.nanoTime();
    private long nextSocketPoll = nextCheck;
    private long lastWork = nextCheck;

    /** @param stallNanos for how long a transfer may stand still */
    public Fabric(
            FabricProvider provider, SocketPoller sockets, int rank, int ranks, List<Integer> peers, long stallNanos) {
        this.provider = provider.copy();
        this.sockets = sockets;
        this.rank = rank;
        this.stallNanos = stallNanos;
        this.memory = new FabricMemory(ranks, peers.size());
        this.byRank = new FabricLink[ranks];
        this.turns = new ArrayDeque<>(peers.size());
        for (int peer : peers) {
            long ring = memory.rings.address() + (long) links.size() * memory.ringBytes;
            links.add(new FabricLink(this, peer, new SendWindow(memory, ring, rank)));
            byRank[peer] = links.getLast();
        }
        try {
            endpoint = openEndpoint();
        } catch (RuntimeException | Error e) {
            close();
            throw e;
        }
    }

    private FabricEndpoint openEndpoint() {
        return new FabricEndpoint(
                provider, memory, byRank.length, links.size() * (SendWindow.OPERATIONS + 1), this::onMessage);
    }

    /** What peers need to reach this rank. It holds a secret. */
    public byte[] card() {
        return Objects.requireNonNull(endpoint).card();
    }

    public @Nullable FabricLink link(int peer) {
        return byRank[peer];
    }

    private void onMessage(long address, long bytes) {
        long source = Words.get(address) >>> Integer.SIZE;
        FabricLink link = bytes >= FabricHeader.BYTES && source < byRank.length ? byRank[(int) source] : null;
        if (link != null) {
            link.onMessage(address, bytes);
        }
    }

    /** Null from the end of an epoch until the next poll. */
    @Nullable
    FabricEndpoint endpoint() {
        return endpoint;
    }

    long epoch() {
        return epoch;
    }

    boolean wipesRings() {
        return endpoint != null && endpoint.exposesRings();
    }

    /** Returns the address of a message that only acknowledges, which is valid until the next call. */
    long acknowledgement(long delivered) {
        long message = acknowledgement.address();
        Words.put(message, (long) rank << Integer.SIZE);
        Words.put(message + FabricHeader.NUMBER, FabricHeader.NO_FRAME);
        Words.put(message + FabricHeader.ACKNOWLEDGED, delivered);
        return message;
    }

    /** The provider's last complaint, to append to a message, or nothing. */
    public String lastError() {
        long error = endpoint == null || endpoint.error() == 0 ? lastError : endpoint.error();
        return error == 0 ? "" : " (its last error: " + provider.library.explain(error) + provider.limits() + ")";
    }

    void requestTurn(FabricLink link) {
        if (!link.awaitsTurn) {
            turns.add(link);
            link.awaitsTurn = true;
        }
    }

    /** Ends every transfer at once. It allocates next to nothing, as a full heap is one reason for a call to fail. */
    void closeEndpoint() {
        advanceTo(endpoint == null ? epoch : epoch + 1);
    }

    /** Also finishes an earlier call that an error broke off. Until then the links still show what they expose. */
    void advanceTo(long laterEpoch) {
        if (laterEpoch > epoch) {
            closing = endpoint == null ? closing : endpoint;
            endpoint = null;
            epoch = laterEpoch;
            checksUntilRenewal = 0;
        }
        if (closing != null) {
            lastError = closing.error() == 0 ? lastError : closing.error();
            closing.close();
        }
        if (rewoundEpoch < epoch) {
            for (int i = 0; i < links.size(); i++) {
                links.get(i).onEndpointClosed();
                requestTurn(links.get(i));
            }
            rewoundEpoch = epoch;
        }
        closing = null;
    }

    /** Up to two other links, which show whether this rank's own end of the fabric works. */
    List<FabricLink> witnessesFor(FabricLink stalled) {
        List<FabricLink> others = links.stream()
                .filter(link -> !link.equals(stalled) && !link.isSevered())
                .toList();
        return others.size() <= 2 ? others : List.of(others.getFirst(), others.getLast());
    }

    void renewSoon() {
        checksUntilRenewal = checksUntilRenewal == 0 ? CHECKS_UNTIL_RENEWAL : checksUntilRenewal;
    }

    @Override
    public int poll(long waitNanos) {
        int work = progress();
        long now = System.nanoTime();
        if (work > 0) {
            lastWork = now;
        }
        boolean sleeps = work == 0 && waitNanos > 0;
        if (!sleeps && now - nextSocketPoll < 0) {
            return work;
        }
        int news = sleeps ? sleep(waitNanos, now) : sockets.poll(0);
        nextSocketPoll = news > 0 ? now : now + SOCKET_NANOS;
        if (now - nextCheck >= 0) {
            check(now);
        }
        // What a peer sent over the fabric before its news came over TCP is delivered first.
        for (int polls = 0, quiet = 0; news > 0 && quiet < QUIET_POLLS && polls < MOST_POLLS; polls++) {
            int read = read();
            quiet = read == 0 ? quiet + 1 : 0;
            work += read;
        }
        work += takeTurns();
        wokenInVain &= work == 0;
        return work + news;
    }

    /** Polls the fabric and not the sockets. */
    public int progress() {
        return read() + takeTurns();
    }

    private int read() {
        if (endpoint == null && openedEpoch < epoch && !closed) {
            closeEndpoint();
            // Noted first, so that a failure aborts the rank once and not at every poll.
            openedEpoch = epoch;
            endpoint = openEndpoint();
        }
        try {
            return endpoint == null ? 0 : endpoint.poll();
        } catch (RuntimeException | Error thrown) {
            // Completions may have been lost.
            closeEndpoint();
            throw thrown;
        }
    }

    /** Returns how many links have done all that they had to. */
    private int takeTurns() {
        int done = 0;
        for (int left = turns.size(); left > 0; left--) {
            FabricLink link = turns.remove();
            link.awaitsTurn = false;
            if (link.turn()) {
                requestTurn(link);
            } else {
                done++;
            }
        }
        return done;
    }

    /** Where nothing will wake the rank, or the provider needs polling, it naps for an eighth of the time that it has been idle. */
    private int sleep(long waitNanos, long now) {
        long nap = Math.min(waitNanos, Math.clamp((now - lastWork) / 8, SHORTEST_NAP_NANOS, LONGEST_NAP_NANOS));
        int descriptor = endpoint == null || wokenInVain ? FabricEndpoint.NO_DESCRIPTOR : endpoint.prepareToSleep();
        wokenInVain = false;
        if (endpoint == null || descriptor == FabricEndpoint.NO_DESCRIPTOR || !sockets.usesEpoll()) {
            return sockets.poll(nap);
        }
        int news = sockets.poll(endpoint.hasOperations() || !turns.isEmpty() ? nap : waitNanos, descriptor);
        wokenInVain = news > 0;
        return news;
    }

    private void check(long now) {
        nextCheck = now + CHECK_NANOS;
        links.forEach(link -> link.check(now));
        if (endpoint != null && endpoint.error() != 0) {
            renewSoon();
        }
        if (checksUntilRenewal > 0 && --checksUntilRenewal == 0) {
            closeEndpoint();
        }
    }

    @Override
    public void wakeup() {
        sockets.wakeup();
    }

    /** Leaves the sockets open. */
    @Override
    public void close() {
        if (!closed) {
            closed = true;
            closeEndpoint();
            memory.close();
            provider.close();
        }
    }
}
