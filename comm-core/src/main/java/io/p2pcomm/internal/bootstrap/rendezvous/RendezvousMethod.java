package io.p2pcomm.internal.bootstrap.rendezvous;

import io.p2pcomm.Rendezvous;
import io.p2pcomm.internal.bootstrap.config.Endpoint;
import io.p2pcomm.internal.bootstrap.config.MeetingPlace;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.bootstrap.mesh.JoinAttempt;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import io.p2pcomm.internal.bootstrap.mesh.PeerListener;
import io.p2pcomm.internal.bootstrap.rendezvous.RendezvousLocator.Seeker;
import io.p2pcomm.internal.transport.tcp.SocketPoller;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The implementation of {@link Rendezvous}: one way to get from a rank's number to a {@link Mesh}. */
public final class RendezvousMethod implements Rendezvous {
    private final String description;
    private final Function<JoinAttempt, Mesh> connector;

    /** Null where there is no place at which newcomers could wait. */
    private final @Nullable BiFunction<JoinAttempt, Seeker, RendezvousLocator> opener;

    /** Null unless the ranks meet at an address. */
    private final @Nullable MeetingPlace place;

    private RendezvousMethod(
            String description,
            Function<JoinAttempt, Mesh> connector,
            @Nullable BiFunction<JoinAttempt, Seeker, RendezvousLocator> opener,
            @Nullable MeetingPlace place) {
        this.description = description;
        this.connector = connector;
        this.opener = opener;
        this.place = place;
    }

    public static RendezvousMethod at(String address) {
        return at(MeetingPlace.at(Endpoint.parse(address)));
    }

    public static RendezvousMethod at(MeetingPlace place) {
        return throughServer(
                place.endpoint().toString(), place, (attempt, seeker) -> new AddressLocator(attempt, seeker, place));
    }

    public static RendezvousMethod inFolder(Path folder) {
        return throughServer(folder.toString(), null, (attempt, seeker) -> new FolderLocator(attempt, seeker, folder));
    }

    public static RendezvousMethod using(Function<String, List<String>> allgather) {
        Objects.requireNonNull(allgather);
        return new RendezvousMethod(
                "the caller's allgather",
                attempt -> {
                    try (PeerListener listener = new PeerListener(attempt)) {
                        List<String> addresses = allgather.apply(listener.open().toString());
                        // The caller's wait had a deadline of its own.
                        attempt.restartClock();
                        return listener.connect(addresses);
                    }
                },
                null,
                null);
    }

    private static RendezvousMethod throughServer(
            String description,
            @Nullable MeetingPlace place,
            BiFunction<JoinAttempt, Seeker, RendezvousLocator> opener) {
        return new RendezvousMethod(
                description,
                attempt -> {
                    // The server stays until the mesh is complete: only then is every rank known to have the table.
                    try (PeerListener listener = new PeerListener(attempt);
                            RendezvousLocator locator =
                                    opener.apply(attempt, new Seeker(false, isHost(place, attempt.rank())))) {
                        List<String> addresses;
                        try (RendezvousClient client = new RendezvousClient(attempt, locator, listener)) {
                            addresses = client.awaitTable();
                        }
                        return listener.connect(addresses);
                    }
                },
                opener,
                place);
    }

    private static boolean isHost(@Nullable MeetingPlace place, int rank) {
        return place == null ? rank == 0 : place.hostedHere().orElse(rank == 0);
    }

    /** Whether a launcher has given the job a name that no other job can have. */
    public boolean identifiesJob() {
        return place != null && place.launchersJobName().unique();
    }

    public boolean takesNewcomers() {
        return opener != null;
    }

    /** Starts to watch for a rank that has joined by this method, which {@link #takesNewcomers}. */
    public NewcomerWatch watch(Settings settings, Function<SocketPoller, JoinAttempt> attempts) {
        BiFunction<JoinAttempt, Seeker, RendezvousLocator> locators = Objects.requireNonNull(opener);
        return new NewcomerWatch(
                settings,
                attempts,
                attempt -> locators.apply(attempt, new Seeker(true, isHost(place, attempt.rank()))));
    }

    public Mesh connect(JoinAttempt attempt) {
        return connector.apply(attempt);
    }

    @Override
    public String toString() {
        return description;
    }
}
