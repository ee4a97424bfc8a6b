package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.transport.shm.Hub;
import io.p2pcomm.internal.transport.shm.HubLayout;
import io.p2pcomm.internal.transport.shm.ShmLink;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Makes this rank's hub, and finds out which peers' hubs it can map. */
final class ShmProbe {
    /** Has a layout unless there is a reason. */
    private record ShmCard(
            String whyNot, String path, long id, @Nullable HubLayout layout) {}

    private final Map<Integer, ShmLink> links = new HashMap<>();
    private @Nullable Hub hub;

    /** Returns for each rank why its memory cannot be mapped, or nothing. */
    List<String> run(Mesh mesh, int rank, List<Integer> neighbours, Settings settings, NativeLoops loops) {
        String ownReason = createHub(neighbours.size(), settings, loops);
        List<ShmCard> cards = Cards.exchange(mesh, out -> write(out, ownReason), ShmProbe::read);
        List<String> whyNot = new ArrayList<>();
        Map<Integer, Integer> files = new TreeMap<>();
        BitSet refused = new BitSet();
        for (int peer = 0; peer < cards.size(); peer++) {
            ShmCard card = cards.get(peer);
            if (peer == rank) {
                whyNot.add("");
            } else if (!neighbours.contains(peer)) {
                whyNot.add("another host");
            } else if (hub == null || card.layout == null) {
                whyNot.add(hub == null ? ownReason : "on the peer, " + card.whyNot);
            } else {
                try {
                    files.put(peer, Linux.open(card.path));
                    whyNot.add("");
                } catch (IOException e) {
                    refused.set(peer);
                    whyNot.add(String.valueOf(e.getMessage()));
                }
            }
        }
        try {
            HeapHandover.run(mesh, hub, refused, files::put);
        } finally {
            files.forEach((peer, fd) -> whyNot.set(
                    peer, connect(cards.get(peer), fd, peer, neighbours.indexOf(rank), neighbours.indexOf(peer))));
        }
        return whyNot;
    }

    /** Returns why it could not, or nothing. */
    private String connect(ShmCard card, int fd, int peer, int ownPlace, int peersPlace) {
        try {
            links.put(
                    peer,
                    Objects.requireNonNull(hub)
                            .connect(
                                    card.path, fd, card.id, Objects.requireNonNull(card.layout), ownPlace, peersPlace));
            return "";
        } catch (IOException e) {
            return String.valueOf(e.getMessage());
        }
    }

    @Nullable
    Hub hub() {
        return hub;
    }

    @Nullable
    ShmLink link(int peer) {
        return links.get(peer);
    }

    void close() {
        if (hub != null) {
            hub.close();
        }
    }

    private String createHub(int localRanks, Settings settings, NativeLoops loops) {
        if (settings.transport() == Transport.TCP) {
            return "P2PCOMM_TRANSPORT=tcp";
        }
        if (settings.portable() || !Linux.isSupported()) {
            return settings.portable() ? "P2PCOMM_PORTABLE=1" : Linux.UNSUPPORTED;
        }
        if (localRanks == 1) {
            return "no other rank on its host";
        }
        try {
            hub = Hub.create(ThreadLocalRandom.current().nextLong(), localRanks, loops);
            return "";
        } catch (IOException e) {
            return String.valueOf(e.getMessage());
        }
    }

    private void write(DataOutputStream out, String whyNot) throws IOException {
        out.writeUTF(whyNot);
        if (hub != null) {
            out.writeUTF(hub.heap().path());
            out.writeLong(hub.heap().id());
            HubLayout layout = hub.layout();
            for (int field : new int[] {layout.channels(), layout.cells(), layout.slots(), layout.slotBytes()}) {
                out.writeInt(field);
            }
        }
    }

    private static ShmCard read(DataInputStream in) throws IOException {
        String whyNot = in.readUTF();
        if (!whyNot.isEmpty()) {
            return new ShmCard(whyNot, "", 0, null);
        }
        String path = in.readUTF();
        if (!path.matches("/proc/[0-9]{1,10}/fd/[0-9]{1,10}")) {
            throw new IOException("not the path of a descriptor");
        }
        return new ShmCard(
                "", path, in.readLong(), new HubLayout(in.readInt(), in.readInt(), in.readInt(), in.readInt()));
    }
}
