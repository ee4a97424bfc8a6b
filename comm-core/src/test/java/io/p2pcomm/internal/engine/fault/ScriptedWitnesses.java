package io.p2pcomm.internal.engine.fault;

import java.util.BitSet;

/** Witnesses that have seen what a test says, and write down the votes that they are told of. */
final class ScriptedWitnesses implements Witnesses {
    final BitSet neighbours = new BitSet();
    final BitSet gone = new BitSet();
    final BitSet seenByLauncher = new BitSet();
    final BitSet leftOut = new BitSet();
    boolean full;

    @Override
    public boolean seesGone(int peer) {
        return neighbours.get(peer) && gone.get(peer);
    }

    @Override
    public boolean isNeighbour(int peer) {
        return neighbours.get(peer);
    }

    @Override
    public boolean launcherSawEnd(int peer) {
        return seenByLauncher.get(peer);
    }

    @Override
    public void recordLeftOut(BitSet peers) {
        leftOut.or(peers);
    }

    @Override
    public boolean flushRecords() {
        return !full;
    }
}
