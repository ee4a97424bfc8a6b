package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.message.PeerLink;
import io.p2pcomm.internal.transport.Frame;
import java.util.AbstractList;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Queue;

/** Links that only write down what is done to them. */
final class RecordedLinks extends AbstractList<PeerLink> {
    record Told(int peer, Notice notice) {}

    final Queue<Told> told = new ArrayDeque<>();
    final List<Integer> heartbeats = new ArrayList<>();
    final List<Integer> evicted = new ArrayList<>();
    final List<Integer> disconnected = new ArrayList<>();
    final BitSet talking = new BitSet();
    boolean full;

    private final int size;

    RecordedLinks(int size) {
        this.size = size;
    }

    @Override
    public int size() {
        return size;
    }

    @Override
    public PeerLink get(int peer) {
        return new PeerLink() {
            @Override
            public void tell(Frame notice, byte[] payload) {
                told.add(new Told(peer, Notice.read(notice, payload)));
            }

            @Override
            public void tellUrgently(Frame notice, byte[] payload) {
                tell(notice, payload);
            }

            @Override
            public void heartbeat() {
                heartbeats.add(peer);
            }

            @Override
            public boolean takeHeard() {
                return talking.get(peer);
            }

            @Override
            public boolean evict(Frame notice, byte[] payload) {
                return !full && evicted.add(peer);
            }

            @Override
            public void disconnect() {
                disconnected.add(peer);
            }
        };
    }
}
