package io.p2pcomm.internal.wiring;

import io.p2pcomm.internal.bootstrap.config.DescriptorLimit;
import io.p2pcomm.internal.bootstrap.config.Settings;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;

/**
 * What decides how many TCP connections one rank wants with each peer.
 *
 * @param asked the number in its settings, or {@link #AUTO}
 * @param unneededDescriptors how many its process can do without
 */
record SocketWish(int asked, long unneededDescriptors) {
    static final int AUTO = 0;

    private static final int MOST_FOR_A_PEER = 8;

    /** Bounds the memory and the handshakes. A rank with many peers fills its link with a connection to each. */
    private static final int MOST_FOR_A_RANK = 64;

    static SocketWish of(Settings settings, int worldSize) {
        return new SocketWish(settings.sockets().orElse(AUTO), DescriptorLimit.unneeded(worldSize));
    }

    /** @param remotePeers how many of the rank's peers are on other hosts */
    int forPeer(boolean sameHost, int remotePeers, int ranksInProcess) {
        if (asked != AUTO) {
            return asked;
        }
        if (sameHost) {
            // Nothing caps a connection within a host.
            return 1;
        }
        // The program may have plans for its descriptors, so it keeps most of them.
        long extra = unneededDescriptors / 4 / ranksInProcess / remotePeers;
        return Math.clamp(Math.min(1 + extra, MOST_FOR_A_RANK / remotePeers), 1, MOST_FOR_A_PEER);
    }

    void write(DataOutputStream out) throws IOException {
        out.writeByte(asked);
        out.writeLong(unneededDescriptors);
    }

    static SocketWish read(DataInputStream in) throws IOException {
        return new SocketWish(in.readUnsignedByte(), in.readLong());
    }
}
