package io.p2pcomm.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Test hosts on one machine: network namespaces whose {@code eth0}s share a bridge that leads nowhere else. Each
 * namespace has no name, and lasts only while a process that waits on this JVM holds it, so nothing outlives a test.
 */
public final class Namespaces implements AutoCloseable {
    private final List<Process> holders = new ArrayList<>();
    private final Host bridge;

    /** Skips the calling test, with the reason, where namespaces cannot be made. */
    public static Namespaces createOrSkip() {
        try {
            return new Namespaces();
        } catch (UncheckedIOException e) {
            return abort("network namespaces cannot be made here (needs unshare, nsenter and ip): " + e.getMessage());
        }
    }

    private Namespaces() {
        try {
            bridge = hold(List.of("unshare", "--user", "--map-root-user", "--net", "--mount"), "br0");
            bridge.run("ip link add br0 type bridge && ip link set br0 up");
        } catch (UncheckedIOException e) {
            close();
            throw e;
        }
    }

    /** Returns the namespace that has the bridge, {@code br0}, and each host's {@link Host#port}. */
    public Host bridge() {
        return bridge;
    }

    /** Adds a host whose {@code eth0} has the given addresses, such as {@code 192.0.2.1/24}. */
    public Host addHost(String... addresses) {
        Host host = hold(bridge.command(List.of("unshare", "--net", "--mount")), "port" + holders.size());
        bridge.run(
                "ip link add $1 type veth peer name eth0 netns $2 && ip link set $1 master br0 up",
                host.port,
                host.pid);
        host.run("ip link set lo up && ip link set eth0 up");
        host.awaitRunning("eth0");
        for (String address : addresses) {
            host.addAddress(address);
        }
        return host;
    }

    private Host hold(List<String> unshare, String port) {
        List<String> command = new ArrayList<>(unshare);
        command.addAll(List.of("sh", "-c", "echo ready && exec cat"));
        try {
            Process holder =
                    new ProcessBuilder(command).redirectErrorStream(true).start();
            holders.add(holder);
            String line = holder.inputReader().readLine();
            if (!"ready".equals(line)) {
                throw new IOException(line);
            }
            return new Host(Long.toString(holder.pid()), port);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** The caller ends the processes that it started in the hosts. */
    @Override
    public void close() {
        holders.forEach(Process::destroyForcibly);
        holders.forEach(holder -> holder.onExit().join());
    }

    /** A network namespace, with mounts of its own. */
    public static final class Host {
        private final String pid;
        private final String port;

        private Host(String pid, String port) {
            this.pid = pid;
            this.port = port;
        }

        /** Returns a process in this namespace, by which {@code ip} can name it. */
        public String pid() {
            return pid;
        }

        /** Gives {@code eth0} an address, such as {@code 2001:db8::1/64}. */
        public void addAddress(String address) {
            run(address.contains(":") ? "ip address add $1 dev eth0 nodad" : "ip address add $1 dev eth0", address);
        }

        /** The kernel may take a second to notice a new link's carrier, and until then Java counts it as down. */
        public void awaitRunning(String link) {
            run("timeout 20 sh -c 'until ip link show dev $0 | grep -q \"state UP\"; do sleep 0.02; done' $1", link);
        }

        /** Returns the name of the bridge's end of this host's link. */
        public String port() {
            return port;
        }

        /** Returns a command line that runs the given one on this host, as the same process. Use absolute paths. */
        public List<String> command(List<String> command) {
            List<String> entered = new ArrayList<>(
                    List.of("nsenter", "--target", pid, "--user", "--preserve-credentials", "--net", "--mount"));
            entered.addAll(command);
            return entered;
        }

        /** Runs a shell script here with arguments {@code $1}..., and returns its output. Throws if it fails. */
        public String run(String script, String... arguments) {
            List<String> shell = new ArrayList<>(List.of("sh", "-c", "PATH=$PATH:/usr/sbin:/sbin; " + script, "sh"));
            shell.addAll(List.of(arguments));
            try {
                Process process = new ProcessBuilder(command(shell))
                        .redirectErrorStream(true)
                        .start();
                String output = new String(process.getInputStream().readAllBytes(), UTF_8);
                if (process.onExit().join().exitValue() != 0) {
                    throw new IOException(script + ": " + output);
                }
                return output;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        public boolean hasFirewall() {
            return !run("nft list ruleset >/dev/null 2>&1 && echo yes; true").isEmpty();
        }

        /** Has the firewall answer with a TCP reset each packet that comes in, or goes out, and matches a rule of nftables. */
        public void resetConnections(List<String> received, List<String> sent) {
            run("printf %s \"$1\" | nft -f -", """
                    table ip faults {
                      chain received { type filter hook input priority 0; %s }
                      chain sent { type filter hook output priority 0; %s }
                    }
                    """.formatted(resetting(received), resetting(sent)));
        }

        /** Resets, in both directions, the connections that have a port in a range such as {@code 7000-7009}. */
        public void resetPorts(String range) {
            List<String> matches = List.of("tcp sport " + range, "tcp dport " + range);
            resetConnections(matches, matches);
        }

        private static String resetting(List<String> matches) {
            return matches.stream()
                    .map(match -> match + " tcp flags & rst == 0 reject with tcp reset;")
                    .collect(Collectors.joining(" "));
        }

        /** Replaces this host's {@code /etc/hosts} by a file in the folder that has localhost and the lines. */
        public void knowsHosts(Path folder, String... lines) throws IOException {
            Path file = Files.writeString(
                    folder.resolve(port + ".hosts"), "127.0.0.1 localhost\n" + String.join("\n", lines) + "\n");
            run("mount --bind \"$1\" /etc/hosts", file.toString());
        }
    }
}
