package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.internal.bootstrap.config.PeerList;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;

/** Connects a rank of a peer list: it listens at its own entry, and needs no rendezvous. */
public final class PeerListConnector {
    private PeerListConnector() {}

    public static Mesh connect(JoinAttempt attempt, PeerList list) {
        int rank = list.rank();
        List<Endpoint> endpoints = list.endpoints();
        List<List<InetSocketAddress>> addresses =
                endpoints.stream().map(attempt::awaitAddresses).toList();
        list.check(addresses);
        Endpoint self = endpoints.get(rank);
        boolean otherHosts = addresses.stream()
                .flatMap(List::stream)
                .anyMatch(address -> !address.getAddress().isLoopbackAddress());
        List<InetAddress> bound =
                LocalAddresses.toBeReachedAt(self, otherHosts, LocalAddresses.chosen(attempt.settings()));
        if (bound.isEmpty()) {
            throw new IllegalArgumentException("rank " + rank + " cannot listen on " + self
                    + ": it is not an address of this host (if it is forwarded here, set P2PCOMM_INTERFACE)");
        }
        List<String> job = new ArrayList<>(List.of(attempt.settings().jobId()));
        endpoints.forEach(endpoint -> job.add(endpoint.toString()));
        return MeshBuilder.connect(
                attempt,
                attempt.listen(bound, List.of(self.port()), self.toString()),
                new PeerDirectory(Signer.digest(job), addresses, true));
    }
}
