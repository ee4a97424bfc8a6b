package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.os.Host;
import io.p2pcomm.internal.os.Linux;
import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileStore;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.SecureRandom;
import java.util.HexFormat;

/** Where a job's secret comes from. */
public final class Secrets {
    private static final int BYTES = 32;

    private Secrets() {}

    /** Returns a new random secret. */
    public static String generate() {
        byte[] bytes = new byte[BYTES];
        new SecureRandom().nextBytes(bytes);
        return HexFormat.of().formatHex(bytes);
    }

    /** Returns {@code P2PCOMM_SECRET}, or else the secret in the user's home, which is made on first use. */
    public static String fromEnvironmentOrHome() {
        return from(new Variables(System.getenv()));
    }

    static String from(Variables variables) {
        return variables.verbatim("P2PCOMM_SECRET").orElseGet(() -> {
            String home = variables.verbatim("HOME").orElseGet(() -> System.getProperty("user.home"));
            return readOrCreate(Path.of(home, ".p2pcomm", "secret"));
        });
    }

    private static String readOrCreate(Path file) {
        try {
            if (!Files.exists(file)) {
                create(file);
            }
            PosixFileAttributeView posix = Files.getFileAttributeView(file, PosixFileAttributeView.class);
            if (posix != null) {
                requirePrivate(
                        file,
                        PosixFilePermissions.toString(posix.readAttributes().permissions()));
            }
            String secret = Files.readString(file).strip();
            if (secret.isEmpty()) {
                throw new CommException("the secret file " + file + " is empty; delete it, and a new one is made");
            }
            return secret;
        } catch (IOException e) {
            throw new CommException("cannot use the secret file " + file + " (" + e + "); set P2PCOMM_SECRET", e);
        }
    }

    private static void requirePrivate(Path file, String mode) throws IOException {
        if (!mode.endsWith("------")) {
            FileStore store = Files.getFileStore(file);
            boolean readOnly = Linux.isSupported() ? Host.isMountedReadOnly(file) : store.isReadOnly();
            if (!isMountedSecret(mode, readOnly, store.type())) {
                throw new CommException("the secret file " + file + " is open to other users; run chmod 600 on it"
                        + (readOnly ? ", or mount it with mode 0440" : ""));
            }
        }
    }

    /**
     * A container is handed its secrets on a read-only mount, owned by root, and reads them as a member of their group.
     * Kubernetes and Docker let all read them by default, but keep them in memory that only the container sees.
     */
    static boolean isMountedSecret(String mode, boolean readOnly, String fileSystem) {
        return readOnly && (mode.endsWith("---") || fileSystem.equals("tmpfs") || fileSystem.equals("ramfs"));
    }

    /** A link, unlike a rename, fails if its name is taken, on NFS too: ranks that start together keep the first file. */
    private static void create(Path file) throws IOException {
        Path draft = Files.createTempFile(Files.createDirectories(file.resolveSibling("")), "secret", ".new");
        try {
            Files.writeString(draft, generate() + "\n");
            Files.createLink(file, draft);
        } catch (FileAlreadyExistsException anotherRankWasFirst) {
            // Its secret is as good as ours.
        } finally {
            Files.delete(draft);
        }
    }
}
