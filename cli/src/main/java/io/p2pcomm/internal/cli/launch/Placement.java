package io.p2pcomm.internal.cli.launch;

/**
 * This host's part in a job. Ranks are numbered host by host, and hosts may have different numbers of them.
 *
 * @param ranks how many run on this host
 * @param masterHost where host 0 holds the rendezvous
 * @param masterPort its port; on a single host, 0 lets the system choose
 */
public record Placement(int hosts, int host, int ranks, String masterHost, int masterPort) {
    public static final String LOOPBACK = "127.0.0.1";

    /** Refuses what is no job, in the words of launch's options. */
    public Placement {
        if (ranks < 1 || hosts < 1) {
            throw new IllegalArgumentException(
                    "a job needs at least 1 " + (hosts < 1 ? "host, not " + hosts : "rank, not " + ranks));
        } else if (host < 0 || host >= hosts) {
            throw new IllegalArgumentException(
                    "with --nnodes " + hosts + ", --node-rank is from 0 to " + (hosts - 1) + ", not " + host);
        } else if (masterPort < (hosts > 1 ? 1 : 0) || masterPort > 65535) {
            throw new IllegalArgumentException("--master-port is from 1 to 65535, not " + masterPort);
        } else if (masterHost.isEmpty() || masterHost.matches("[^:]*:\\d*")) {
            throw new IllegalArgumentException("--master-addr takes a host without a port, not '" + masterHost + "'");
        }
    }

    /** Returns the master's host with a port, as ranks are given it. */
    String masterAddress(int port) {
        return (masterHost.contains(":") ? "[" + masterHost + "]" : masterHost) + ":" + port;
    }
}
