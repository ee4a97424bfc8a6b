package io.p2pcomm.internal.bootstrap.mesh;

import java.net.InetSocketAddress;
import java.util.List;

/**
 * Where each rank of a job listens.
 *
 * @param job the digest that the ranks of this job, and of no other, have in common
 * @param addresses for each rank, the addresses to try, best first
 * @param fixed whether this is a peer list: then a rank that gives up can come back, and others may have another list
 */
record PeerDirectory(String job, List<List<InetSocketAddress>> addresses, boolean fixed) {}
