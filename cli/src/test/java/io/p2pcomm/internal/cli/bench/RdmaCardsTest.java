package io.p2pcomm.internal.cli.bench;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RdmaCardsTest {
    @Test
    void describesEachCardAsFarAsLinuxDoes(@TempDir Path classes) throws IOException {
        assertEquals(List.of(), RdmaCards.describe(classes));

        Path port = Files.createDirectories(classes.resolve("infiniband/mlx5_0/ports/1"));
        Files.writeString(port.resolve("link_layer"), "InfiniBand\n");
        Files.writeString(port.resolve("state"), "4: ACTIVE\n");
        Files.createDirectories(classes.resolve("cxi/cxi0"));

        assertEquals(List.of("cxi0", "mlx5_0 (InfiniBand, 4: ACTIVE)"), RdmaCards.describe(classes));
    }
}
