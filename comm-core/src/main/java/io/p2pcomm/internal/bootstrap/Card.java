package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.CommException;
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
 * What a rank publishes, as one line: {@code p2pcomm RANK NONCE any|only ADDRESS,ADDRESS}.
 *
 * @param nonce makes each attempt at a job differ from every other
 * @param anyAddress whether the rank listens on all its host's addresses, loopback included
 */
record Card(int rank, String nonce, boolean anyAddress, List<Endpoint> endpoints) {
    static final int LIMIT_BYTES = 2048;
    private static final int MOST_ADDRESSES = 32;

    /** Describes a listener, at the advertised address if there is one. */
    static Card of(Attempt attempt, List<InetAddress> bound, int port, Optional<Endpoint> advertised) {
        String nonce = HexFormat.of().formatHex(attempt.signer().nonce());
        if (advertised.isPresent()) {
            Endpoint given = advertised.get();
            Endpoint endpoint = given.port() == 0 ? new Endpoint(given.host(), port) : given;
            return new Card(attempt.rank(), nonce, false, List.of(endpoint));
        }
        boolean any = bound.getFirst().isAnyLocalAddress();
        List<InetAddress> addresses = any ? LocalAddresses.external() : bound;
        List<Endpoint> endpoints = (addresses.isEmpty() ? LocalAddresses.loopback() : addresses)
                .stream()
                        .limit(MOST_ADDRESSES)
                        .map(address -> Endpoint.of(address, port))
                        .toList();
        return new Card(attempt.rank(), nonce, any, endpoints);
    }

    static Card parse(String line) {
        String[] words = line.strip().split(" ", -1);
        if (line.length() > LIMIT_BYTES || words.length != 5 || !words[0].equals("p2pcomm")) {
            throw new IllegalArgumentException(
                    "'" + line.substring(0, Math.min(line.length(), 80)) + "' is no rank's address");
        }
        List<Endpoint> endpoints =
                Arrays.stream(words[4].split(",", -1)).map(Endpoint::parse).toList();
        return new Card(Integer.parseInt(words[1]), words[2], words[3].equals("any"), endpoints);
    }

    /** Makes a directory from every rank's line, in any order. */
    static Directory directory(List<String> lines, Card mine, int worldSize) {
        try {
            List<Card> cards = lines.stream()
                    .map(Card::parse)
                    .sorted(Comparator.comparingInt(Card::rank))
                    .toList();
            if (cards.size() != worldSize) {
                throw new IllegalArgumentException("it gave " + cards.size() + " entries for " + worldSize + " ranks");
            }
            for (int rank = 0; rank < worldSize; rank++) {
                if (cards.get(rank).rank != rank) {
                    throw new IllegalArgumentException(
                            cards.get(rank).rank > rank
                                    ? "it gave no entry for rank " + rank
                                    : "two processes claim to be rank " + cards.get(rank).rank);
                }
            }
            if (!cards.get(mine.rank).nonce.equals(mine.nonce)) {
                throw new IllegalArgumentException("its entry for rank " + mine.rank + " is not the one just given");
            }
            boolean choices = cards.stream().anyMatch(card -> card.anyAddress || card.endpoints.size() > 1);
            List<InetAddress> own = choices ? LocalAddresses.external() : List.of();
            return new Directory(
                    Signer.digest(cards.stream().map(Card::nonce).toList()),
                    // Only lower ranks are dialed, and another's advertised name need not resolve here.
                    cards.stream()
                            .limit(mine.rank)
                            .map(card -> card.addressesFrom(own))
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
    List<InetSocketAddress> addressesFrom(List<InetAddress> own) {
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
