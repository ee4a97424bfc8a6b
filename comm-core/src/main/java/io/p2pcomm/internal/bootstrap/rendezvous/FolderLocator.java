package io.p2pcomm.internal.bootstrap.rendezvous;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.LocalAddresses;
import io.p2pcomm.internal.bootstrap.config.Secrets;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.PeerAddress;
import io.p2pcomm.internal.bootstrap.mesh.Signer;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousLocator.Seeker;
import io.p2pcomm.internal.text.Text;
import java.io.IOException;
import java.io.InputStream;
import java.net.BindException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Finds the server through a file in which rank 0 leaves its address and a random name for the job. A file from an
 * earlier attempt is harmless: its server has gone and no other knows that name, so the ranks keep reading the file until
 * rank 0 has replaced it. A member of a running job leaves such a file too, with another rank than 0 in it.
 */
final class FolderLocator implements RendezvousLocator {
    private static final int MEMBERS_RANK = 1;
    private static final long REREAD_NANOS = Duration.ofMillis(50).toNanos();

    private final JoinAttempt attempt;
    private final Seeker seeker;
    private final Path folder;
    private final Path file;
    private @Nullable RendezvousServer server;
    private String line = "";
    private Location location = new Location(Signer.digest(List.of()), List.of());
    private long readAtNanos = System.nanoTime();

    FolderLocator(JoinAttempt attempt, Seeker seeker, Path folder) {
        this.attempt = attempt;
        this.seeker = seeker;
        this.folder = folder;
        String name = Signer.digest(List.of(attempt.settings().jobId())).substring(0, 16);
        this.file = folder.resolve("p2pcomm-" + name + ".rendezvous");
        if (seeker.startedAsHost() && !seeker.member() && !isOfMember(read())) {
            hostOrFail();
        }
    }

    private static boolean isOfMember(String line) {
        return line.startsWith("p2pcomm " + MEMBERS_RANK + " ");
    }

    private void hostOrFail() {
        try {
            host();
        } catch (IOException e) {
            close();
            throw new CommException("rank " + attempt.rank() + " cannot host " + this + ": " + e, e);
        }
    }

    private void host() throws IOException {
        List<InetAddress> bound = LocalAddresses.chosen(attempt.settings()).orElse(LocalAddresses.wildcard());
        // An advertised port is the rank's own, not the server's.
        Optional<Endpoint> advertised = attempt.settings().advertise().map(given -> new Endpoint(given.host(), 0));
        String nonce = Secrets.generate();
        int port = start(bound, nonce);
        PeerAddress own = PeerAddress.of(attempt, bound, port, Optional.empty());
        PeerAddress published = PeerAddress.of(attempt, bound, port, advertised);
        location = new Location(nonce, own.addressesFrom(LocalAddresses.external()));
        line = new PeerAddress(seeker.member() ? MEMBERS_RANK : 0, nonce, published.listening(), published.endpoints())
                + "\n";
        Path draft = Files.createDirectories(folder).resolve(file.getFileName() + "." + own.nonce());
        Files.writeString(draft, line);
        Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
    }

    private int start(List<InetAddress> bound, String job) throws BindException {
        // From the top of the range, to leave rank 0 the port at the bottom.
        List<Integer> ports = attempt.settings()
                .ports()
                .map(range -> range.from(0, Integer.MAX_VALUE).reversed())
                .orElse(List.of(0));
        server = RendezvousServer.start(attempt, bound, ports, job, seeker.member());
        return server.port();
    }

    @Override
    public Location location() {
        if (System.nanoTime() - readAtNanos >= 0) {
            readAtNanos = System.nanoTime() + REREAD_NANOS;
            String current = read();
            if (!current.isEmpty() && !current.equals(line)) {
                if (server != null && !seeker.member() && !isOfMember(current)) {
                    throw new CommException("another rank 0 has taken over " + this
                            + "; jobs that share a folder need a P2PCOMM_JOB_ID each");
                }
                close();
                line = current;
                follow(current);
            }
        }
        return location;
    }

    private void follow(String current) {
        try {
            PeerAddress address = PeerAddress.parse(current);
            if (address.nonce().matches("[0-9a-f]{64}")) {
                location = new Location(address.nonce(), address.addressesFrom(LocalAddresses.external()));
            }
        } catch (IllegalArgumentException e) {
            LoggerFactory.getLogger(FolderLocator.class)
                    .warn("waiting for rank 0 to replace {}", Text.printable(file + ": " + e.getMessage()));
        }
    }

    private String read() {
        try (InputStream in = Files.newInputStream(file)) {
            return new String(in.readNBytes(PeerAddress.LIMIT_BYTES), ISO_8859_1);
        } catch (NoSuchFileException e) {
            return "";
        } catch (IOException e) {
            // On NFS, a file that was just replaced can fail once; the next look settles it.
            if (Files.isReadable(file) || !Files.exists(file)) {
                return "";
            }
            throw new CommException("cannot read " + this + ": " + e, e);
        }
    }

    @Override
    public List<Location> separateLocations() {
        return List.of(location());
    }

    /** Any other rank waits for the file to be written or replaced. */
    @Override
    public void unreachable(Optional<String> refusal) {
        if (server == null
                && (seeker.member() || seeker.startedAsHost())
                && List.of("", line).contains(read())) {
            hostOrFail();
        }
    }

    @Override
    public void close() {
        if (server == null) {
            return;
        }
        try {
            if (!line.isEmpty() && read().equals(line)) {
                Files.deleteIfExists(file);
            }
        } catch (IOException | CommException e) {
            LoggerFactory.getLogger(FolderLocator.class).debug("could not delete {}", file, e);
        }
        server.close();
        server = null;
    }

    @Override
    public String toString() {
        return "the rendezvous " + file;
    }
}
