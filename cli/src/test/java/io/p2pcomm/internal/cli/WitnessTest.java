package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.testing.Namespaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What launchers know of the ranks of other hosts, which are network namespaces with a rank each. */
@Tag("slow")
class WitnessTest {
    private static final Map<String, String> VARIABLES =
            Map.of("P2PCOMM_SECRET", "s".repeat(32), "P2PCOMM_PEER_TIMEOUT", "5s");

    @TempDir
    Path folder;

    private final Namespaces network = Namespaces.createOrSkip();
    private final List<Namespaces.Host> hosts = new ArrayList<>();
    private final List<Cli> launchers = new ArrayList<>();

    @AfterEach
    void removeHosts() {
        launchers.forEach(Cli::close);
        network.close();
    }

    private void launch(int count, String policy) throws Exception {
        for (int host = 0; host < count; host++) {
            hosts.add(network.addHost("192.0.2." + (host + 1) + "/24"));
            String words = "launch -n 1 --master-addr=192.0.2.1 --nnodes=" + count + " --node-rank=" + host + " "
                    + policy + " -cp . sample.Survivor " + folder;
            launchers.add(new Cli(
                    folder, VARIABLES, hosts.getLast().command(Cli.command(folder, words.split(" +", -1)))));
        }
        for (Cli launcher : launchers) {
            Cli.await("its rank", () -> !launcher.out().isEmpty());
        }
    }

    private void awaitLine(int host, String line) throws Exception {
        Cli.await(line, () -> launchers.get(host).out().contains(line));
    }

    private void touch(String name) throws IOException {
        Files.createFile(folder.resolve(name));
    }

    @Test
    void theLastRankGoesOnAloneOnTheWordOfAnotherHostsLauncher() throws Exception {
        launch(2, "");
        touch("die-0");
        launchers.get(0).exitsWith(7);
        awaitLine(1, "shrunk to 1");
        touch("stop");
        launchers.get(1).exitsWith(0);
    }

    /** The launchers stay in touch, so rank 0's hears that rank 1 has ended. */
    @Test
    void theEndOfAVoterDoesNotCountForTheRankThatItLeftOut() throws Exception {
        launch(3, "--keep-going");
        assumeTrue(hosts.getFirst().hasFirewall(), "needs nftables");
        touch("hold-0");
        hosts.getFirst().resetPorts("7000-7009");
        awaitLine(1, "shrunk to 2");
        awaitLine(2, "shrunk to 2");
        touch("die-1");
        awaitLine(2, "shrunk to 1");
        launchers.get(1).exitsWith(7);

        Files.delete(folder.resolve("hold-0"));

        assertEquals("refused", launchers.get(0).exitsWith(1).out().getLast());
        touch("stop");
        launchers.get(2).exitsWith(0);
    }

    @Test
    void theOtherLaunchersGoOnHearingFromEachOtherWhenOneIsLost() throws Exception {
        launch(3, "--replace=1");
        launchers.get(2).process.destroyForcibly();
        awaitLine(0, "shrunk to 2");
        awaitLine(1, "shrunk to 2");
        touch("die-0");
        awaitLine(1, "shrunk to 1");
        Cli.await("a replacement", () -> launchers.get(0).err().toString().contains("starting replacement"));

        touch("stop");

        launchers.get(1).exitsWith(0);
        launchers.get(0).exitsWith(0);
    }

    @Test
    void aFrozenRankThatIsAloneOnItsHostHoldsUpNoLauncher() throws Exception {
        launch(2, "--replace=3");
        String pid = launchers.get(0).out().getFirst().split(" ", -1)[2];
        assertEquals(
                0, new ProcessBuilder("sh", "-c", "kill -STOP " + pid).start().waitFor());

        String verdict = launchers.get(1).exitsWith(1).err().getLast();
        assertTrue(verdict.startsWith("p2pcomm: rank 0 failed first, as rank 1 reports: "), verdict);
        launchers.get(0).exitsWith(137);
    }
}
