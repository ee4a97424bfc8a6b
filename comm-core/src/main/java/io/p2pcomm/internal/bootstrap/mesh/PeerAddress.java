package io.p2pcomm.internal.bootstrap.mesh;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * Where a rank listens, published as one line: {@code p2pcomm RANK NONCE any|only ADDRESS,ADDRESS}.
 *
 * @param nonce makes each attempt at a job differ from every other
 * @param anyAddress whether the rank listens on all its host's addresses, loopback included
 */
public record PeerAddress(int rank, String nonce, boolean anyAddress, List<Endpoint> endpoints) {
    public static final int LIMIT_BYTES = 2048;
    private static final int MOST_ADDRESSES = 32;

    /** Describes a listener, at the advertised address if there is one. */
    public static PeerAddress of(
            JoinAttempt attempt, List<InetAddress> bound, int port, Optional<Endpoint> advertised) {
        String nonce = HexFormat.of().formatHex(attempt.signer().nonce());
        if (advertised.isPresent()) {
            Endpoint given = advertised.get();
            Endpoint endpoint = given.port() == 0 ? new Endpoint(given.host(), port) : given;
            return new PeerAddress(attempt.rank(), nonce, false, List.of(endpoint));
        }
        boolean any = bound.getFirst().isAnyLocalAddress();
        List<InetAddress> addresses = any ? LocalAddresses.external() : bound;
        List<Endpoint> endpoints = (addresses.isEmpty() ? LocalAddresses.loopback() : addresses)
                .stream()
                        .limit(MOST_ADDRESSES)
                        .map(address -> Endpoint.of(address, port))
                        .toList();
        return new PeerAddress(attempt.rank(), nonce, any, endpoints);
    }

    public static PeerAddress parse(String line) {
        String[] words = line.strip().split(" ", -1);
        if (line.length() > LIMIT_BYTES || words.length != 5 || !words[0].equals("p2pcomm")) {
            throw new IllegalArgumentException(
                    "'" + line.substring(0, Math.min(line.length(), 80)) + "' is no rank's address");
        }
        List<Endpoint> endpoints =
                Arrays.stream(words[4].split(",", -1)).map(Endpoint::parse).toList();
        return new PeerAddress(Integer.parseInt(words[1]), words[2], words[3].equals("any"), endpoints);
    }

    /** Makes a directory from every rank's line, in any order. */
    static PeerDirectory directory(List<String> lines, PeerAddress mine, int worldSize) {
        try {
            List<PeerAddress> all = lines.stream()
                    .map(PeerAddress::parse)
                    .sorted(Comparator.comparingInt(PeerAddress::rank))
                    .toList();
            if (all.size() != worldSize) {
                throw new IllegalArgumentException("it gave " + all.size() + " entries for " + worldSize + " ranks");
            }
            for (int rank = 0; rank < worldSize; rank++) {
                if (all.get(rank).rank != rank) {
                    throw new IllegalArgumentException(
                            all.get(rank).rank > rank
                                    ? "it gave no entry for rank " + rank
                                    : "two processes claim to be rank " + all.get(rank).rank);
                }
            }
            if (!all.get(mine.rank).nonce.equals(mine.nonce)) {
                throw new IllegalArgumentException("its entry for rank " + mine.rank + " is not the one just given");
            }
            boolean choices = all.stream().anyMatch(each -> each.anyAddress || each.endpoints.size() > 1);
            List<InetAddress> own = choices ? LocalAddresses.external() : List.of();
            return new PeerDirectory(
                    Signer.digest(all.stream().map(PeerAddress::nonce).toList()),
                    // Only lower ranks are dialed, and another's advertised name need not resolve here.
                    all.stream()
                            .limit(mine.rank)
                            .map(each -> each.addressesFrom(own))
                            .toList(),
                    false);
        } catch (IllegalArgumentException e) {
            throw new CommException("the rendezvous failed: " + e.getMessage(), e);
        }
    }

    /**
     * Returns the addresses to try from a host that has {@code own}. If it has all of them, this is the same host. If
     * it has only some, they are a bridge such as docker0 that every host has, and lead back here.
     */
    public List<InetSocketAddress> addressesFrom(List<InetAddress> own) {
        List<InetSocketAddress> addresses = new ArrayList<>();
        endpoints.forEach(endpoint -> addresses.addAll(endpoint.sockets()));
        if (anyAddress && addresses.stream().allMatch(address -> own.contains(address.getAddress()))) {
            addresses.addFirst(new InetSocketAddress(
                    InetAddress.getLoopbackAddress(), endpoints.getFirst().port()));
        }
        addresses.sort(Comparator.comparing(address -> own.contains(address.getAddress())));
        return addresses;
    }

    @Override
    public String toString() {
        return "p2pcomm " + rank + " " + nonce + (anyAddress ? " any " : " only ")
                + endpoints.stream().map(Endpoint::toString).collect(Collectors.joining(","));
    }
}
