package io.p2pcomm.internal.cli.launch;

/**
 * This host's part in a job. Every host runs equally many ranks, numbered host by host.
 *
 * @param masterHost where host 0 holds the rendezvous
 * @param masterPort its port; on a single host, 0 lets the system choose
 */
public record Placement(int hosts, int host, int ranksPerHost, String masterHost, int masterPort) {
    public static final String LOOPBACK = "127.0.0.1";

    /** Refuses what is no job, in the words of launch's options. */
    public Placement {
        if (ranksPerHost < 1 || hosts < 1) {
            throw new IllegalArgumentException(
                    "a job needs at least 1 " + (hosts < 1 ? "host, not " + hosts : "rank, not " + ranksPerHost));
        } else if ((long) hosts * ranksPerHost > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(hosts + " hosts of " + ranksPerHost + " ranks are too many");
        } else if (host < 0 || host >= hosts) {
            throw new IllegalArgumentException(
                    "with --nnodes " + hosts + ", --node-rank is from 0 to " + (hosts - 1) + ", not " + host);
        } else if (masterPort < (hosts > 1 ? 1 : 0) || masterPort > 65535) {
            throw new IllegalArgumentException("--master-port is from 1 to 65535, not " + masterPort);
        } else if (masterHost.isEmpty() || masterHost.matches("[^:]*:\\d*")) {
            throw new IllegalArgumentException("--master-addr takes a host without a port, not '" + masterHost + "'");
        }
    }

    /** Returns a job on this host alone. */
    public static Placement local(int ranks) {
        return new Placement(1, 0, ranks, LOOPBACK, 0);
    }

    int worldSize() {
        return hosts * ranksPerHost;
    }

    int rank(int localRank) {
        return host * ranksPerHost + localRank;
    }
}
