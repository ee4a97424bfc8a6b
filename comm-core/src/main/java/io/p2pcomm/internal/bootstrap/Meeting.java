package io.p2pcomm.internal.bootstrap;

import io.p2pcomm.Rendezvous;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/** A {@link Rendezvous}: a way from a rank that knows only its number to a mesh. */
public final class Meeting implements Rendezvous {
    private final String description;
    private final Function<Attempt, Mesh> way;

    private Meeting(String description, Function<Attempt, Mesh> way) {
        this.description = description;
        this.way = way;
    }

    public static Meeting at(String address) {
        return at(Endpoint.parse(address), "");
    }

    /** See {@link AddressVenue#AddressVenue}. */
    static Meeting at(Endpoint endpoint, String launchersId) {
        return inLobby(endpoint.toString(), attempt -> new AddressVenue(attempt, endpoint, launchersId));
    }

    public static Meeting inFolder(Path folder) {
        return inLobby(folder.toString(), attempt -> new FolderVenue(attempt, folder));
    }

    public static Meeting using(Function<String, List<String>> allgather) {
        Objects.requireNonNull(allgather);
        return new Meeting("the caller's allgather", attempt -> {
            try (Post post = new Post(attempt)) {
                List<String> cards = allgather.apply(post.open(false).toString());
                // The caller's wait had a deadline of its own.
                attempt.restartClock();
                return post.connect(cards);
            }
        });
    }

    private static Meeting inLobby(String description, Function<Attempt, Venue> opener) {
        return new Meeting(description, attempt -> {
            // The lobby stays until the mesh is complete: only then is every rank known to have the table.
            try (Post post = new Post(attempt);
                    Venue venue = opener.apply(attempt)) {
                List<String> cards;
                try (Visit visit = new Visit(attempt, venue, post)) {
                    cards = visit.awaitTable();
                }
                return post.connect(cards);
            }
        });
    }

    Mesh connect(Attempt attempt) {
        return way.apply(attempt);
    }

    @Override
    public String toString() {
        return description;
    }
}
