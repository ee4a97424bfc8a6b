package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** This host's addresses, and which of them to listen on. */
public final class LocalAddresses {
    private LocalAddresses() {}

    public static List<InetAddress> loopback() {
        return List.of(InetAddress.getLoopbackAddress());
    }

    public static List<InetAddress> wildcard() {
        return List.of(new InetSocketAddress(0).getAddress());
    }

    /** Returns the addresses at which another host might reach this one, IPv4 first. */
    public static List<InetAddress> external() {
        List<InetAddress> addresses = new ArrayList<>();
        try {
            for (NetworkInterface each : Collections.list(NetworkInterface.getNetworkInterfaces())) {
                if (each.isUp()) {
                    addresses.addAll(routable(each));
                }
            }
        } catch (SocketException e) {
            throw unlistable(e);
        }
        addresses.removeIf(InetAddress::isLoopbackAddress);
        addresses.sort(Comparator.comparing(address -> address instanceof Inet6Address));
        return addresses;
    }

    public static boolean isLocal(InetAddress address) {
        try {
            return address.isAnyLocalAddress()
                    || (address instanceof Inet4Address && address.isLoopbackAddress())
                    || NetworkInterface.getByInetAddress(address) != null;
        } catch (SocketException e) {
            throw unlistable(e);
        }
    }

    /** Returns the addresses of the interface that the user chose, if there is one. */
    public static Optional<List<InetAddress>> chosen(JoinSettings settings) {
        return settings.networkInterface().map(LocalAddresses::ofInterface);
    }

    /**
     * Returns where to listen so that others reach us at the endpoint; nowhere, if it is not this host's. A host often
     * knows its own name as 127.0.1.1 while all others know its real address, so if there may be other hosts, such a
     * name stands for every address. An endpoint that is forwarded here stands for the chosen interface.
     */
    public static List<InetAddress> toBeReachedAt(
            Endpoint endpoint, boolean otherHosts, Optional<List<InetAddress>> chosen) {
        List<InetAddress> local = endpoint.resolve().stream()
                .filter(LocalAddresses::isLocal)
                .distinct()
                .toList();
        if (local.isEmpty()) {
            return chosen.orElse(List.of());
        }
        if (!otherHosts || !endpoint.isMachineName() || local.stream().noneMatch(InetAddress::isLoopbackAddress)) {
            return local;
        }
        return widen(local, chosen);
    }

    /** Returns the addresses with those of the chosen interface, or else every address. */
    public static List<InetAddress> widen(List<InetAddress> addresses, Optional<List<InetAddress>> chosen) {
        Set<InetAddress> both = new LinkedHashSet<>(addresses);
        chosen.ifPresent(both::addAll);
        return chosen.isPresent() ? List.copyOf(both) : wildcard();
    }

    /** As {@link #toBeReachedAt}, for a rendezvous. One that is not at an address of this host is taken to be forwarded here. */
    public static List<InetAddress> toHostAt(Endpoint endpoint, Optional<List<InetAddress>> chosen) {
        List<InetAddress> addresses = toBeReachedAt(endpoint, true, chosen);
        return addresses.isEmpty() ? wildcard() : addresses;
    }

    private static List<InetAddress> ofInterface(String nameOrAddress) {
        try {
            List<String> known = new ArrayList<>();
            for (NetworkInterface each : Collections.list(NetworkInterface.getNetworkInterfaces())) {
                if (each.isUp() && !routable(each).isEmpty()) {
                    if (each.getName().equals(nameOrAddress)) {
                        return routable(each);
                    }
                    known.add(each.getName());
                }
            }
            return literal(nameOrAddress)
                    .filter(LocalAddresses::isLocal)
                    .map(List::of)
                    .orElseThrow(() -> new IllegalArgumentException("P2PCOMM_INTERFACE=" + nameOrAddress
                            + " is neither an address of this host nor one of its working interfaces, which are "
                            + String.join(", ", known)));
        } catch (SocketException e) {
            throw unlistable(e);
        }
    }

    private static Optional<InetAddress> literal(String text) {
        try {
            return Optional.of(InetAddress.ofLiteral(text));
        } catch (IllegalArgumentException e) {
            return Optional.empty();
        }
    }

    /** An IPv6 link-local address is useless without a scope, which differs from host to host. */
    private static List<InetAddress> routable(NetworkInterface each) {
        return each.inetAddresses()
                .filter(address -> !(address instanceof Inet6Address && address.isLinkLocalAddress()))
                .sorted(Comparator.comparing(address -> address instanceof Inet6Address))
                .toList();
    }

    private static CommException unlistable(SocketException cause) {
        return new CommException("cannot list this host's network interfaces: " + cause.getMessage(), cause);
    }
}
