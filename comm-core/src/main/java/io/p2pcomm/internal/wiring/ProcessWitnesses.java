package io.p2pcomm.internal.wiring;

import io.p2pcomm.internal.engine.fault.Witnesses;
import io.p2pcomm.internal.launcher.LaunchedRank;
import io.p2pcomm.internal.launcher.LauncherMessage;
import io.p2pcomm.internal.launcher.LauncherMessage.Subject;
import io.p2pcomm.internal.launcher.OwnLauncher;
import io.p2pcomm.internal.os.WatchedProcess;
import java.util.BitSet;
import java.util.List;
import java.util.Map;

/**
 * The witnesses of ranks that have joined over sockets: this host's table of processes, and the launcher.
 *
 * @param neighbours by rank, the other processes of this host that can be seen from here
 * @param launched for each rank, what the launchers know it by
 */
record ProcessWitnesses(Map<Integer, WatchedProcess> neighbours, List<LaunchedRank> launched, OwnLauncher launcher)
        implements Witnesses {
    @Override
    public boolean seesGone(int peer) {
        WatchedProcess process = neighbours.get(peer);
        return process != null && process.hasGone();
    }

    @Override
    public boolean isNeighbour(int peer) {
        return neighbours.containsKey(peer);
    }

    @Override
    public boolean launcherSawEnd(int peer) {
        return launcher.sawEndOf(launched.get(peer));
    }

    @Override
    public void poll() {
        launcher.poll();
    }

    @Override
    public void recordLeftOut(BitSet peers) {
        launcher.tell(LauncherMessage.of(
                Subject.LEAVES_OUT, peers.stream().mapToObj(launched::get).toList()));
    }

    @Override
    public boolean flushRecords() {
        return launcher.flush();
    }

    /** The fault of a rank that is a thread of this process is this process's own. */
    @Override
    public void blame(int peer, String failure) {
        LaunchedRank culprit = peer < 0 ? LaunchedRank.NONE : launched.get(peer);
        if (!culprit.equals(launcher.self())) {
            List<LaunchedRank> known = culprit.equals(LaunchedRank.NONE) ? List.of() : List.of(culprit);
            launcher.tellOfFailure(LauncherMessage.of(Subject.FOLLOWS, -1, known, failure));
        }
    }
}
