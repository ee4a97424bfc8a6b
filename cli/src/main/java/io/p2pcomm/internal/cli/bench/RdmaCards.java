package io.p2pcomm.internal.cli.bench;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The RDMA cards that Linux shows, whether or not libfabric is installed. EFA's are listed among InfiniBand's. */
public final class RdmaCards {
    private RdmaCards() {}

    /** Describes each, as in {@code mlx5_0 (InfiniBand, 4: ACTIVE, 200 Gb/sec (4X HDR))}. */
    public static List<String> describe() {
        return describe(Path.of("/sys/class"));
    }

    static List<String> describe(Path classes) {
        return Stream.of("infiniband", "cxi")
                .map(kind -> classes.resolve(kind).toFile().listFiles())
                .filter(Objects::nonNull)
                .flatMap(Stream::of)
                .sorted()
                .map(RdmaCards::describeCard)
                .toList();
    }

    private static String describeCard(File card) {
        String port = Stream.of("link_layer", "state", "rate")
                .flatMap(fact -> read(card.toPath().resolve("ports/1").resolve(fact)))
                .collect(Collectors.joining(", "));
        return card.getName() + (port.isEmpty() ? "" : " (" + port + ")");
    }

    private static Stream<String> read(Path file) {
        try {
            return Stream.of(Files.readString(file).strip());
        } catch (IOException _) {
            return Stream.empty();
        }
    }
}
