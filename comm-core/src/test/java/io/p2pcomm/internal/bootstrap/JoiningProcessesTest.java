package io.p2pcomm.internal.bootstrap;

import static io.p2pcomm.internal.bootstrap.Joiner.options;
import static io.p2pcomm.testing.Ports.reserveAddresses;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.PeerFailedException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(value = OS.LINUX, disabledReason = "reads limits and ancestors from /proc")
class JoiningProcessesTest {
    @TempDir
    Path temporary;

    private static Map<String, String> rankZeroOf(List<String> peers) {
        return Map.of("P2PCOMM_SELF", peers.getFirst(), "P2PCOMM_PEERS", String.join(",", peers));
    }

    @Test
    void aRankKilledLateInInitIsNamedAndLeavesNothing() throws Exception {
        List<String> peers = reserveAddresses(3);
        try (JoiningProcess rank0 = new JoiningProcess(List.of(), rankZeroOf(peers), temporary, "stall");
                Joiner rank1 = Joiner.ofPeers(peers, 1, options());
                Joiner rank2 = Joiner.ofPeers(peers, 2, options().portable(true))) {
            assertEquals("connected", rank0.line());
            rank0.close();
            assertEquals(0, rank1.failure(PeerFailedException.class).rank());
            assertEquals(0, rank2.failure(PeerFailedException.class).rank());
        }
        assertArrayEquals(new String[0], temporary.toFile().list());
    }

    @Test
    void tooFewDescriptorsAreCounted() throws Exception {
        List<String> limited = List.of("sh", "-c", "ulimit -n 120 && exec \"$@\"", "sh");
        try (JoiningProcess rank =
                new JoiningProcess(limited, rankZeroOf(reserveAddresses(150)), temporary, "environment")) {
            String line = rank.line();
            assertTrue(
                    line.matches(".*150 ranks needs 166 more, and \\d+ of this process's 120 are in use.*ulimit -n"),
                    line);
        }
    }

    @Test
    void theLauncherNearestInTheRealAncestryWins() throws Exception {
        // A shell that already has torchrun's variables, which usually nest inside mpirun's, adds mpirun's.
        Map<String, String> stale = Map.of("RANK", "7", "WORLD_SIZE", "1", "MASTER_ADDR", "localhost");
        List<String> mpirun = List.of("sh", "-c", "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 \"$@\"; exit", "sh");
        try (JoiningProcess rank = new JoiningProcess(mpirun, stale, temporary, "environment")) {
            String line = rank.line();
            rank.letGo();
            assertEquals(0, rank.exitCode());
            assertEquals("[100] [], 0 of 1 on host 0 of 1", line);
        }
    }
}
