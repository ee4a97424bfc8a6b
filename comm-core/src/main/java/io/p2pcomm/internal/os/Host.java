package io.p2pcomm.internal.os;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** What Linux says about the machine and this process's place on it. */
public final class Host {
    private Host() {}

    /**
     * Returns a name that processes share if they can see each other: the same kernel, and the same namespaces for
     * process ids and the network. Containers with networks of their own count as hosts of their own.
     */
    public static String identity() throws IOException {
        return Files.readString(Path.of("/proc/sys/kernel/random/boot_id")).strip()
                + Files.readSymbolicLink(Path.of("/proc/self/ns/pid"))
                + Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
    }

    /** Returns the cores that this process may run on, a bit for each. */
    public static BigInteger allowedCores() throws IOException {
        return new BigInteger(field("/proc/self/status", "Cpus_allowed:").replace(",", ""), 16);
    }

    /** The JDK goes by a file's device, and so misses a folder that is mounted a second time, read-only. */
    public static boolean isMountedReadOnly(Path file) throws IOException {
        String real = file.toRealPath() + "/";
        String deepest = "";
        boolean readOnly = false;
        for (String line : Files.readAllLines(Path.of("/proc/self/mountinfo"), StandardCharsets.ISO_8859_1)) {
            String[] fields = line.split(" ", -1);
            String point = fields[4].replace("\\040", " ").replaceFirst("/?$", "/");
            if (real.startsWith(point) && point.length() >= deepest.length()) {
                deepest = point;
                readOnly = fields[5].startsWith("ro");
            }
        }
        return readOnly;
    }

    /** For people to read. It asks no name server, which might take long; empty if the kernel does not say. */
    public static String name() {
        try (InputStream in = new FileInputStream("/proc/sys/kernel/hostname")) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8).strip();
        } catch (IOException _) {
            return "";
        }
    }

    private static String field(String file, String name) throws IOException {
        for (String line : Files.readAllLines(Path.of(file), StandardCharsets.ISO_8859_1)) {
            if (line.startsWith(name)) {
                return line.substring(name.length()).strip();
            }
        }
        throw new IOException(file + " has no " + name);
    }
}
