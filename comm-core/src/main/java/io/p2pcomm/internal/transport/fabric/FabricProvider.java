package io.p2pcomm.internal.transport.fabric;

import static io.p2pcomm.internal.transport.fabric.Abi.*;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.os.Linux;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** One of libfabric's providers on one network card, chosen from those that can do all that a link needs. */
public final class FabricProvider implements AutoCloseable {
    /** Asks for the first RDMA provider. */
    public static final String AUTO = "auto";

    private static final Set<String> RDMA = Set.of("verbs", "verbs;ofi_rxm", "efa", "cxi", "opx", "psm2");

    /** These have several cards on one network. The cards of the others may each be on a network of their own. */
    private static final Set<String> SPREAD = Set.of("efa", "cxi");

    final Libfabric library;

    /** Our own copy of the provider's {@code fi_info}. */
    final long info;

    private final String name;
    private final String card;

    private FabricProvider(Libfabric library, long info) {
        this.library = library;
        this.info = info;
        this.name = nameIn(info);
        this.card = cardIn(info);
    }

    /**
     * Throws a {@link CommException} that says why, if there is no such provider.
     *
     * @param wanted a provider's name, or {@link #AUTO}
     * @param local where a provider that uses ordinary sockets listens
     */
    public static FabricProvider find(String wanted, InetAddress local, int localRank) {
        if (!Linux.isSupported()) {
            throw new CommException(Linux.UNSUPPORTED);
        }
        Libfabric library = new Libfabric();
        boolean auto = wanted.equals(AUTO);
        boolean rdma = auto || RDMA.contains(wanted);
        long hints = hints(library);
        long list = 0;
        try (Arena arena = Arena.ofConfined()) {
            FABRIC_PROVIDER.set(
                    INFO_FABRIC.get(hints),
                    auto ? 0 : arena.allocateFrom(wanted).address());
            long node = rdma ? 0 : arena.allocateFrom(local.getHostAddress()).address();
            long found = arena.allocate(Long.BYTES, Long.BYTES).address();
            int status = (int) Libfabric.keepingSignals(
                    () -> library.call("fi_getinfo", Libfabric.VERSION, node, 0, rdma ? 0 : FI_SOURCE, hints, found));
            if (status != 0 && status != -FI_ENODATA) {
                throw new CommException("libfabric cannot list its providers: " + library.explain(status));
            }
            list = Words.get(found);
            List<Long> cards = cardsOfFirstProvider(list, auto);
            if (cards.isEmpty()) {
                throw new CommException(
                        auto
                                ? "libfabric finds no RDMA network on this host"
                                : "libfabric has no provider " + wanted + " with a network on this host; see fi_info");
            }
            int chosen = SPREAD.contains(nameIn(cards.getFirst())) ? localRank % cards.size() : 0;
            return new FabricProvider(library, library.call("fi_dupinfo", cards.get(chosen)));
        } finally {
            FABRIC_PROVIDER.set(INFO_FABRIC.get(hints), 0);
            library.call("fi_freeinfo", hints);
            library.call("fi_freeinfo", list);
        }
    }

    /** What we need, and the modes that we can follow. Remote access is not asked for. */
    private static long hints(Libfabric library) {
        long hints = library.call("fi_dupinfo", 0);
        INFO_CAPS.set(hints, FI_TAGGED | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);
        INFO_MODE.set(hints, FI_CONTEXT | FI_CONTEXT2);
        ENDPOINT_TYPE.set(INFO_ENDPOINT.get(hints), FI_EP_RDM);
        TX_ORDER.set(INFO_TX.get(hints), FI_ORDER_SAS);
        RX_ORDER.set(INFO_RX.get(hints), FI_ORDER_SAS);
        long domain = INFO_DOMAIN.get(hints);
        DOMAIN_THREADING.set(domain, FI_THREAD_DOMAIN);
        DOMAIN_PROGRESS.set(domain, FI_PROGRESS_MANUAL);
        DOMAIN_RESOURCES.set(domain, FI_RM_ENABLED);
        DOMAIN_MR_MODE.set(domain, FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT);
        return hints;
    }

    private static List<Long> cardsOfFirstProvider(long list, boolean rdmaOnly) {
        Map<String, Long> byCard = new LinkedHashMap<>();
        String first = "";
        for (long entry = list; entry != 0; entry = INFO_NEXT.get(entry)) {
            String name = nameIn(entry);
            boolean suits =
                    TX_INJECT_SIZE.get(INFO_TX.get(entry)) >= FabricHeader.BYTES && (!rdmaOnly || RDMA.contains(name));
            if (suits && (first.isEmpty() || first.equals(name))) {
                first = name;
                byCard.putIfAbsent(cardIn(entry), entry);
            }
        }
        return new ArrayList<>(byCard.values());
    }

    private static String nameIn(long info) {
        return Libfabric.text(FABRIC_PROVIDER.get(INFO_FABRIC.get(info)));
    }

    private static String cardIn(long info) {
        return Libfabric.text(DOMAIN_NAME.get(INFO_DOMAIN.get(info)));
    }

    FabricProvider copy() {
        return new FabricProvider(library, library.call("fi_dupinfo", info));
    }

    /** The provider's full name, which two ranks have to agree on. */
    public String name() {
        return name;
    }

    @Override
    public String toString() {
        return name + " on " + card;
    }

    /** Throws unless a call's result is zero. */
    void check(int status, String action) {
        if (status != 0) {
            throw new CommException(
                    "libfabric's " + this + " cannot " + action + ": " + library.explain(status) + limits());
        }
    }

    /** The limits that may be behind a failure, to append to its message. */
    String limits() {
        return RDMA.contains(name) ? Libfabric.lockLimit() : "";
    }

    @Override
    public void close() {
        library.call("fi_freeinfo", info);
    }
}
