package io.p2pcomm.internal.engine.fault;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Queue;

/** Links that only write down what is done to them. */
final class RecordedLinks implements PeerLinks {
    record Told(int peer, Notice notice) {}

    final Queue<Told> told = new ArrayDeque<>();
    final List<Integer> heartbeats = new ArrayList<>();
    final List<Integer> evicted = new ArrayList<>();
    final List<Integer> disconnected = new ArrayList<>();
    final BitSet talking = new BitSet();
    boolean full;

    @Override
    public void tell(int peer, Notice notice) {
        told.add(new Told(peer, notice));
    }

    @Override
    public void heartbeat(int peer) {
        heartbeats.add(peer);
    }

    @Override
    public boolean takeHeard(int peer) {
        return talking.get(peer);
    }

    @Override
    public boolean evict(int peer, Notice why) {
        return !full && evicted.add(peer);
    }

    @Override
    public void disconnect(int peer) {
        disconnected.add(peer);
    }
}
