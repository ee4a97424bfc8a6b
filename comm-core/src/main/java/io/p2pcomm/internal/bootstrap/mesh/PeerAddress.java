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
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * Where a rank listens, published as one line: {@code p2pcomm RANK NONCE only|any|beside ADDRESS,ADDRESS}.
 *
 * @param nonce makes each attempt at a job differ from every other
 */
public record PeerAddress(int rank, String nonce, Listening listening, List<Endpoint> endpoints) {
    /** Where a rank listens. */
    public enum Listening {
        /** At the endpoints alone. */
        ONLY,
        /** On all its host's addresses, loopback included. */
        ANY,
        /** The same, on the rendezvous's host: so also wherever a peer has reached that. */
        BESIDE
    }

    public static final int LIMIT_BYTES = 2048;
    private static final int MOST_ADDRESSES = 32;

    /** Describes a listener, at the advertised address if there is one. */
    public static PeerAddress of(
            JoinAttempt attempt, List<InetAddress> bound, int port, Optional<Endpoint> advertised) {
        String nonce = HexFormat.of().formatHex(attempt.signer().nonce());
        if (advertised.isPresent()) {
            Endpoint given = advertised.get();
            Endpoint endpoint = given.port() == 0 ? new Endpoint(given.host(), port) : given;
            return new PeerAddress(attempt.rank(), nonce, Listening.ONLY, List.of(endpoint));
        }
        boolean any = bound.getFirst().isAnyLocalAddress();
        RendezvousRoute route = attempt.route();
        List<InetAddress> addresses = new ArrayList<>(any ? LocalAddresses.external() : bound);
        route.own().filter(addresses::remove).ifPresent(addresses::addFirst);
        List<Endpoint> endpoints = (addresses.isEmpty() ? LocalAddresses.loopback() : addresses)
                .stream()
                        .limit(MOST_ADDRESSES)
                        .map(address -> Endpoint.of(address, port))
                        .toList();
        return new PeerAddress(
                attempt.rank(),
                nonce,
                !any ? Listening.ONLY : route.isLoopback() ? Listening.BESIDE : Listening.ANY,
                endpoints);
    }

    public PeerAddress asRank(int other) {
        return new PeerAddress(other, nonce, listening, endpoints);
    }

    private boolean isAnyAddress() {
        return listening != Listening.ONLY;
    }

    public static PeerAddress parse(String line) {
        String[] words = line.strip().split(" ", -1);
        if (line.length() > LIMIT_BYTES || words.length != 5 || !words[0].equals("p2pcomm")) {
            throw new IllegalArgumentException(
                    "'" + line.substring(0, Math.min(line.length(), 80)) + "' is no rank's address");
        }
        List<Endpoint> endpoints =
                Arrays.stream(words[4].split(",", -1)).map(Endpoint::parse).toList();
        return new PeerAddress(
                Integer.parseInt(words[1]), words[2], Listening.valueOf(words[3].toUpperCase(Locale.ROOT)), endpoints);
    }

    /** What tells a line from every other, whatever rank it is given. Nothing, if it is no address. */
    public static String nonceIn(String line) {
        String[] words = line.split(" ", 4);
        return words.length == 4 ? words[2] : "";
    }

    /** Makes a directory from every rank's line, in any order. */
    static PeerDirectory directory(List<String> lines, PeerAddress mine, JoinAttempt attempt) {
        int worldSize = attempt.worldSize();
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
            boolean choices = all.stream().anyMatch(each -> each.isAnyAddress() || each.endpoints.size() > 1);
            List<InetAddress> own = choices ? LocalAddresses.external() : List.of();
            return new PeerDirectory(
                    Signer.digest(all.stream().map(PeerAddress::nonce).toList()),
                    // Only lower ranks are dialed, and another's advertised name need not resolve here.
                    all.stream()
                            .limit(mine.rank)
                            .map(each -> each.addressesFor(attempt, own))
                            .toList(),
                    false);
        } catch (IllegalArgumentException e) {
            throw new CommException("the rendezvous failed: " + e.getMessage(), e);
        }
    }

    private List<InetSocketAddress> addressesFor(JoinAttempt attempt, List<InetAddress> own) {
        endpoints.forEach(attempt::awaitAddresses);
        List<InetSocketAddress> addresses = addressesFrom(own);
        if (listening == Listening.BESIDE) {
            attempt.route()
                    .server()
                    .ifPresent(server -> addresses.addFirst(
                            new InetSocketAddress(server, endpoints.getFirst().port())));
        }
        return addresses.stream().distinct().toList();
    }

    /**
     * Returns the addresses to try from a host that has {@code own}. If it has all of them, this is the same host. If
     * it has only some, they are a bridge such as docker0 that every host has, and lead back here.
     */
    public List<InetSocketAddress> addressesFrom(List<InetAddress> own) {
        List<InetSocketAddress> addresses = new ArrayList<>();
        endpoints.forEach(endpoint -> addresses.addAll(endpoint.sockets()));
        if (isAnyAddress() && addresses.stream().allMatch(address -> own.contains(address.getAddress()))) {
            addresses.addFirst(new InetSocketAddress(
                    InetAddress.getLoopbackAddress(), endpoints.getFirst().port()));
        }
        addresses.sort(Comparator.comparing(address -> own.contains(address.getAddress())));
        return addresses;
    }

    @Override
    public String toString() {
        return "p2pcomm " + rank + " " + nonce + " " + listening.name().toLowerCase(Locale.ROOT) + " "
                + endpoints.stream().map(Endpoint::toString).collect(Collectors.joining(","));
    }
}
