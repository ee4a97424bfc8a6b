package io.p2pcomm.internal.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Fabrics;
import io.p2pcomm.testing.Ports;
import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.jar.Attributes;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** The commands other than launch, as real processes. */
@EnabledOnOs(OS.LINUX)
@Execution(ExecutionMode.CONCURRENT)
class CommandsTest {
    @TempDir
    Path folder;

    @Test
    void runTakesAJarAndPeersAsPeopleTypeThem() throws Exception {
        Manifest manifest = new Manifest();
        manifest.getMainAttributes().put(Attributes.Name.MANIFEST_VERSION, "1.0");
        manifest.getMainAttributes().put(Attributes.Name.MAIN_CLASS, "sample.Rank");
        new JarOutputStream(Files.newOutputStream(folder.resolve("my app.jar")), manifest).close();
        String a = "127.0.0.1:" + Ports.reserve();
        String b = "127.0.0.2:" + Ports.reserve();
        Files.writeString(folder.resolve("peers.txt"), "# two ranks\r\n" + a + "\r\n\r\n  " + b + " # the other\r\n");

        try (Cli first = Cli.start(
                        folder, "run", "--self", a, "--peers", " " + a + ",, " + b + ",", "my app.jar", "echo", "-h");
                Cli second = Cli.start(folder, "run", "--self", b, "--peers-file", "peers.txt", "my app.jar", "echo")) {
            assertEquals(List.of("0/2 [0, 1] [-h]"), first.exitsWith(0).out());
            assertEquals(List.of("1/2 [0, 1] []"), second.exitsWith(0).out());
        }
    }

    @Test
    void aPortInUseIsOneLine() throws Exception {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            String self = "127.0.0.1:" + taken.getLocalPort();
            Map<String, String> brief = Map.of("P2PCOMM_INIT_TIMEOUT", "1s");
            try (Cli cli = Cli.start(
                    folder,
                    brief,
                    "run",
                    "--self",
                    self,
                    "--peers",
                    self + ",127.0.0.1:" + Ports.reserve(),
                    "-cp",
                    ".",
                    "sample.Rank",
                    "echo")) {
                assertLinesMatch(
                        List.of("p2pcomm: rank 0: .*" + self + ".*in use.*"),
                        cli.exitsWith(1).err());
            }
        }
    }

    @Test
    void aRankThatNeverComesIsNamedInOneLine() throws Exception {
        String self = "127.0.0.1:" + Ports.reserve();
        Map<String, String> brief = Map.of("P2PCOMM_INIT_TIMEOUT", "300ms");
        try (Cli cli =
                Cli.start(folder, brief, "doctor", "--self", self, "--peers", self + ",127.0.0.2:" + Ports.reserve())) {
            assertLinesMatch(
                    List.of("p2pcomm: rank 0: .*rank 1.*"), cli.exitsWith(1).err());
        }
    }

    @Test
    void allgatherJoinsShardsLargerThanTheHeap() throws Exception {
        int[] sizes = {40 << 20, (20 << 20) + 3};
        for (int rank = 0; rank < 2; rank++) {
            try (RandomAccessFile shard =
                    new RandomAccessFile(folder.resolve("part" + rank).toFile(), "rw")) {
                shard.seek(sizes[rank] - 1);
                shard.write(rank + 1);
            }
        }
        try (Cli cli = Cli.start(
                                folder, "allgather", "-n", "2", "-J-Xmx16m", "--input", "part{rank}", "--output", "all")
                        .exitsWith(0);
                RandomAccessFile all =
                        new RandomAccessFile(folder.resolve("all").toFile(), "r")) {
            assertEquals(List.of("all: 62914563 bytes, from 2 shards"), cli.out());
            assertEquals(List.of(), cli.err());
            all.seek(sizes[0] - 1);
            assertEquals(1, all.read());
            all.seek(all.length() - 1);
            assertEquals(2, all.read());
        }
    }

    @Test
    void aMissingShardGivesEveryRankOneLine() throws Exception {
        Files.writeString(folder.resolve("part0"), "here");
        try (Cli cli = Cli.start(folder, "allgather", "-n", "2", "--input", "part{rank}", "--output", "all")
                .exitsWith(1)) {
            String cause = "cannot read part1 of rank 1: no such file or folder";
            assertLinesMatch(
                    List.of(
                            "p2pcomm: rank 0: " + cause,
                            "p2pcomm: rank 1: " + cause,
                            "p2pcomm: the job failed.*" + cause),
                    cli.err().stream().sorted().toList());
        }
    }

    @Test
    void benchPrintsCsvAndThePathsInUse() throws Exception {
        String[] arguments = {
            "bench",
            "allgather",
            "-n",
            "2",
            "-b",
            "1K",
            "-e",
            "4K",
            "-f",
            "4",
            "-w",
            "0",
            "--iters",
            "2",
            "-d",
            "half",
            "--algorithm",
            "ring",
            "--csv"
        };
        try (Cli cli = Cli.start(folder, Map.of("P2PCOMM_TRANSPORT", "tcp", "P2PCOMM_SOCKETS", "2"), arguments)
                .exitsWith(0)) {
            assertLinesMatch(
                    List.of(
                            "size,count,type,time,algbw,busbw,#wrong",
                            "1024,256,float16,.*,0",
                            "4096,1024,float16,.*,0"),
                    cli.out());
            String[] cells = cli.out().getLast().split(",", -1);
            double algbw = 4096 / Double.parseDouble(cells[3]) / 1000;
            assertEquals(algbw, Double.parseDouble(cells[4]), 1e-6 + algbw / 1000);
            assertEquals(algbw / 2, Double.parseDouble(cells[5]), 1e-6 + algbw / 1000);
            assertTrue(
                    cli.err().stream().anyMatch(line -> line.startsWith("# ranks 0-1, link: TCP, 2 connections")),
                    cli.err().toString());
        }
    }

    @Test
    void doctorTriesEveryPath() throws Exception {
        try (Cli cli = Cli.start(folder, "doctor").exitsWith(0)) {
            assertLinesMatch(
                    List.of(
                            ">> the paths in use >>",
                            "Trials:",
                            "  shared memory  works, in use",
                            "  TCP            works, not in use: .*",
                            "  libfabric      (not available|works, not in use|not in use, and does not work): .*",
                            "  CUDA IPC       not available: .*off.*",
                            "  CUDA staged    not available: .*off.*"),
                    cli.out());
        }
    }

    @Test
    @Tag("slow")
    void doctorTriesAFabricThatIsAskedFor() throws Exception {
        Fabrics.assumeInstalled();
        try (Cli cli = Cli.start(folder, Map.of("P2PCOMM_FABRIC", "tcp", "P2PCOMM_TRANSPORT", "tcp"), "doctor")) {
            assertLinesMatch(
                    List.of(
                            ">> the other paths in use >>",
                            "  ranks 0-1, link: libfabric tcp.* on lo",
                            ">> trials >>",
                            "  TCP            works, not in use: libfabric takes its place",
                            "  libfabric      works, in use",
                            ">> GPUs >>"),
                    cli.exitsWith(0).out());
        }
    }
}
