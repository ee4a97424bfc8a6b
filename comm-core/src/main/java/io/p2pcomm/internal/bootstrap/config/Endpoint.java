package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.internal.text.Text;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.List;
import java.util.Locale;

/** A host and a port as somebody wrote them, in one spelling: names in lower case, IPv6 addresses in full. */
public record Endpoint(String host, int port) {
    /** Reads {@code host:port} or {@code [v6]:port}. */
    public static Endpoint parse(String text) {
        String address = text.strip();
        int colon = address.lastIndexOf(':');
        try {
            if (colon < 0 || address.endsWith("]")) {
                throw new IllegalArgumentException("it has no port");
            }
            String host = address.substring(0, colon).strip();
            if (host.matches("[0-9a-fA-F:.]*:[^\\]]*") && isIpv6(host)) {
                throw new IllegalArgumentException("an IPv6 address goes in brackets, as in [::1]:5000");
            }
            return new Endpoint(host(host), port(address.substring(colon + 1).strip()));
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    "'" + Text.printable(address) + "' is not host:port: " + e.getMessage(), e);
        }
    }

    /** Reads an address that may lack its port, which is then 0. */
    public static Endpoint parseWithOptionalPort(String text) {
        String address = text.strip();
        boolean hostAlone = !address.contains(":") || address.endsWith("]") || isIpv6(address);
        return hostAlone ? new Endpoint(host(address), 0) : parse(address);
    }

    public static Endpoint of(InetAddress address, int port) {
        // A scope names an interface of this host, and means nothing on another.
        return new Endpoint(address.getHostAddress().replaceFirst("%.*", ""), port);
    }

    /** Checks a host name or an IP address, with or without brackets. */
    public static String host(String text) {
        String host = text.startsWith("[") && text.endsWith("]") ? text.substring(1, text.length() - 1) : text;
        if (isIpv6(host)) {
            return Inet6Address.ofLiteral(host).getHostAddress();
        }
        if (!host.matches("[A-Za-z0-9_.-]{1,253}")) {
            throw new IllegalArgumentException(
                    "'" + Text.printable(text) + "' is neither a host name nor an IP address");
        }
        return host.toLowerCase(Locale.ROOT);
    }

    public static int port(String text) {
        int port = text.matches("[0-9]{1,5}") ? Integer.parseInt(text) : 0;
        if (port < 1 || port > 65535) {
            throw new IllegalArgumentException(
                    "the port '" + Text.printable(text) + "' is not a number from 1 to 65535");
        }
        return port;
    }

    private static boolean isIpv6(String host) {
        try {
            return host.contains(":") && Inet6Address.ofLiteral(host) != null;
        } catch (IllegalArgumentException e) {
            return false;
        }
    }

    /** Tells whether the host is a name that other machines may know too, rather than an address or "localhost". */
    public boolean isMachineName() {
        return !host.contains(":") && !host.matches("[0-9.]+|(ip6-)?localhost(\\..*)?");
    }

    public List<InetAddress> resolve() {
        try {
            return List.of(InetAddress.getAllByName(host));
        } catch (UnknownHostException e) {
            throw new IllegalArgumentException("unknown host '" + host + "' in " + this, e);
        }
    }

    public List<InetSocketAddress> sockets() {
        return resolve().stream()
                .map(address -> new InetSocketAddress(address, port))
                .toList();
    }

    @Override
    public String toString() {
        return (host.contains(":") ? "[" + host + "]" : host) + (port == 0 ? "" : ":" + port);
    }
}
