package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.bootstrap.mesh.PeerListener;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/** The implementation of {@link Rendezvous}: one way to get from a rank's number to a {@link Mesh}. */
public final class RendezvousMethod implements Rendezvous {
    private final String description;
    private final Function<JoinAttempt, Mesh> connector;

    private RendezvousMethod(String description, Function<JoinAttempt, Mesh> connector) {
        this.description = description;
        this.connector = connector;
    }

    public static RendezvousMethod at(String address) {
        return at(Endpoint.parse(address), "");
    }

    /** See {@link AddressLocator#AddressLocator}. */
    public static RendezvousMethod at(Endpoint endpoint, String launchersJobName) {
        return throughServer(endpoint.toString(), attempt -> new AddressLocator(attempt, endpoint, launchersJobName));
    }

    public static RendezvousMethod inFolder(Path folder) {
        return throughServer(folder.toString(), attempt -> new FolderLocator(attempt, folder));
    }

    public static RendezvousMethod using(Function<String, List<String>> allgather) {
        Objects.requireNonNull(allgather);
        return new RendezvousMethod("the caller's allgather", attempt -> {
            try (PeerListener listener = new PeerListener(attempt)) {
                List<String> addresses = allgather.apply(listener.open(false).toString());
                // The caller's wait had a deadline of its own.
                attempt.restartClock();
                return listener.connect(addresses);
            }
        });
    }

    private static RendezvousMethod throughServer(String description, Function<JoinAttempt, RendezvousLocator> opener) {
        return new RendezvousMethod(description, attempt -> {
            // The server stays until the mesh is complete: only then is every rank known to have the table.
            try (PeerListener listener = new PeerListener(attempt);
                    RendezvousLocator locator = opener.apply(attempt)) {
                List<String> addresses;
                try (RendezvousClient client = new RendezvousClient(attempt, locator, listener)) {
                    addresses = client.awaitTable();
                }
                return listener.connect(addresses);
            }
        });
    }

    public Mesh connect(JoinAttempt attempt) {
        return connector.apply(attempt);
    }

    @Override
    public String toString() {
        return description;
    }
}
