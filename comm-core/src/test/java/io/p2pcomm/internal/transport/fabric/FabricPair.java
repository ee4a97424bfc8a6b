package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.Poller;
import io.p2pcomm.internal.transport.tcp.TcpPair;
import io.p2pcomm.testing.Fabrics;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** The two ends of a link over libfabric's {@code tcp} provider on loopback. Polling this polls both. */
public final class FabricPair implements Poller {
    /** {@code scripts/check-rdma} asks for another. */
    private static final String PROVIDER = System.getProperty("p2pcomm.test.provider", "tcp");

    public final FabricLink first;
    public final FabricLink second;
    public final Link firstControl;
    public final Link secondControl;
    final Fabric firstFabric;
    final Fabric secondFabric;
    private final TcpPair tcp;

    /** The address of this process's handler for each signal. It does not load libfabric. */
    public static List<Long> signalHandlers() {
        try (Arena arena = Arena.ofConfined()) {
            long action = arena.allocate(Abi.ROOM_BYTES, Long.BYTES).address();
            List<Long> handlers = new ArrayList<>();
            for (int signal = 1; signal < 32; signal++) {
                Libfabric.call(Libfabric.libc("sigaction"), signal, 0, action);
                handlers.add(Words.get(action));
            }
            return handlers;
        }
    }

    public FabricPair() throws IOException {
        this(0);
    }

    /** @param modes of registration, to follow as if the provider had demanded them */
    FabricPair(long modes) throws IOException {
        this(Duration.ofSeconds(60), modes, card -> card);
        while (!first.hasMet() || !second.hasMet()) {
            firstFabric.progress();
            secondFabric.progress();
        }
    }

    /** @param alter what becomes of the second end's card on its way to the first */
    FabricPair(Duration peerTimeout, long modes, UnaryOperator<byte[]> alter) throws IOException {
        Fabrics.assumeInstalled();
        tcp = new TcpPair(false, false, 1);
        try (FabricProvider provider = FabricProvider.find(PROVIDER, InetAddress.getLoopbackAddress(), 0)) {
            long domain = Abi.INFO_DOMAIN.get(provider.info);
            Abi.DOMAIN_MR_MODE.set(domain, Abi.DOMAIN_MR_MODE.get(domain) | modes);
            firstFabric = new Fabric(provider, tcp.network, 0, 2, List.of(1), peerTimeout.toNanos());
            secondFabric = new Fabric(provider, tcp.network, 1, 2, List.of(0), peerTimeout.toNanos());
        }
        first = firstFabric.link(1);
        second = secondFabric.link(0);
        first.connect(alter.apply(secondFabric.card()));
        second.connect(firstFabric.card());
        firstControl = first.beside(tcp.first);
        secondControl = second.beside(tcp.second);
    }

    @Override
    public int poll(long waitNanos) {
        return firstFabric.poll(0) + secondFabric.poll(0);
    }

    @Override
    public void wakeup() {}

    @Override
    public void close() {
        firstFabric.close();
        secondFabric.close();
        tcp.close();
    }
}
