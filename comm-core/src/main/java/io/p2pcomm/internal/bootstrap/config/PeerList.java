package io.p2pcomm.internal.bootstrap.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/** Every rank's address in rank order, as a user gave it. Anything wrong with it is an IllegalArgumentException. */
public final class PeerList {
    private final List<Endpoint> endpoints;
    private final List<List<InetSocketAddress>> addresses;
    private final int rank;

    /** Splits a typed list at its commas. Blanks and empty entries are harmless. */
    public static List<String> parse(String commaSeparated) {
        return Arrays.stream(commaSeparated.split("[,\\v]", -1))
                .map(entry -> entry.replaceAll("\\h", " ").strip())
                .filter(entry -> !entry.isEmpty())
                .toList();
    }

    /** Reads a UTF-8 file with an address, or several with commas, on each line. A {@code #} starts a comment. */
    public static List<String> read(Path file) {
        List<String> lines;
        try {
            lines = new String(Files.readAllBytes(file), UTF_8)
                    .replace("\uFEFF", "")
                    .lines()
                    .toList();
        } catch (IOException e) {
            String why = e instanceof NoSuchFileException ? "it does not exist" : e.toString();
            throw new IllegalArgumentException("cannot read the peers file " + file + ": " + why, e);
        }
        List<String> peers = new ArrayList<>();
        for (int i = 0; i < lines.size(); i++) {
            try {
                if (lines.get(i).indexOf(0) >= 0) {
                    throw new IllegalArgumentException("this is not UTF-8 text");
                }
                for (String entry : parse(lines.get(i).split("#", 2)[0])) {
                    Endpoint.parse(entry);
                    peers.add(entry);
                }
            } catch (IllegalArgumentException e) {
                throw new IllegalArgumentException(file + ", line " + (i + 1) + ": " + e.getMessage(), e);
            }
        }
        if (peers.isEmpty()) {
            throw new IllegalArgumentException("the peers file " + file + " lists no peers");
        }
        return peers;
    }

    public PeerList(String self, List<String> peers) {
        this.endpoints = peers.stream()
                .filter(entry -> !entry.isBlank())
                .map(Endpoint::parse)
                .toList();
        if (endpoints.isEmpty()) {
            throw new IllegalArgumentException("the peer list is empty");
        }
        Ranks.checkWorldSize(endpoints.size());
        this.addresses = endpoints.stream().map(PeerList::knownAddresses).toList();
        check(addresses);
        this.rank = find(Endpoint.parse(self));
    }

    /** None for a name that does not resolve yet, which joining waits for. */
    private static List<InetSocketAddress> knownAddresses(Endpoint endpoint) {
        try {
            return endpoint.sockets();
        } catch (IllegalArgumentException unknown) {
            // A name with an empty label never will, nor a mistyped address.
            if (!endpoint.isMachineName() || endpoint.host().matches("\\..*|.*\\.\\..*")) {
                throw unknown;
            }
            return List.of();
        }
    }

    /** Refuses a list whose entries, at these addresses, name no host or repeat. */
    public void check(List<List<InetSocketAddress>> addresses) {
        if (Set.copyOf(endpoints).size() < endpoints.size() && addresses.contains(List.<InetSocketAddress>of())) {
            throw new IllegalArgumentException("the peer list has a repeat: " + endpoints);
        }
        Map<InetSocketAddress, Integer> owners = new HashMap<>();
        for (int peer = 0; peer < addresses.size(); peer++) {
            for (InetSocketAddress address : addresses.get(peer)) {
                if (address.getAddress().isAnyLocalAddress()) {
                    throw new IllegalArgumentException(endpoints.get(peer)
                            + " in the peer list names no host; give an address that peers can dial");
                }
                Integer owner = owners.putIfAbsent(address, peer);
                if (owner != null && owner != peer) {
                    throw new IllegalArgumentException("the peer list has a repeat: rank " + owner + " is "
                            + endpoints.get(owner) + " and rank " + peer + " is " + endpoints.get(peer));
                }
            }
        }
    }

    /** Self may be spelled differently from its entry, as an address for a name. */
    private int find(Endpoint self) {
        if (endpoints.contains(self)) {
            return endpoints.indexOf(self);
        }
        List<InetSocketAddress> own = self.sockets();
        int[] matches = IntStream.range(0, size())
                .filter(peer -> !Collections.disjoint(addresses.get(peer), own))
                .toArray();
        if (matches.length != 1) {
            throw new IllegalArgumentException(
                    "this rank's address, " + self + ", is not in the peer list " + endpoints);
        }
        return matches[0];
    }

    public int rank() {
        return rank;
    }

    public int size() {
        return endpoints.size();
    }

    public List<Endpoint> endpoints() {
        return endpoints;
    }
}
