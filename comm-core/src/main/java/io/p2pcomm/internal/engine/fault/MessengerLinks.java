package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Peer;
import java.util.List;
import java.util.stream.IntStream;

/** The links of a real rank. */
public final class MessengerLinks implements PeerLinks {
    private final List<Peer> peers;

    public MessengerLinks(Messenger messenger, int worldSize) {
        this.peers = IntStream.range(0, worldSize).mapToObj(messenger::peer).toList();
    }

    @Override
    public void tell(int peer, Notice notice) {
        if (notice.topic() == Notice.Topic.FAILED) {
            peers.get(peer).tellUrgently(notice.frame(), notice.payload());
        } else {
            peers.get(peer).tell(notice.frame(), notice.payload());
        }
    }

    @Override
    public void heartbeat(int peer) {
        peers.get(peer).heartbeat();
    }

    @Override
    public boolean takeHeard(int peer) {
        return peers.get(peer).takeHeard();
    }

    @Override
    public boolean evict(int peer, Notice why) {
        return peers.get(peer).evict(why.frame(), why.payload());
    }

    @Override
    public void disconnect(int peer) {
        peers.get(peer).disconnect();
    }
}
