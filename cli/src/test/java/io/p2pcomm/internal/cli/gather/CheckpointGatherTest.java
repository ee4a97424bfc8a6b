package io.p2pcomm.internal.cli.gather;

import static io.p2pcomm.internal.cli.gather.Checkpoints.npy;
import static io.p2pcomm.internal.cli.gather.Checkpoints.npz;
import static io.p2pcomm.internal.cli.gather.Checkpoints.safetensors;
import static io.p2pcomm.internal.cli.gather.Checkpoints.tensor;
import static io.p2pcomm.internal.cli.gather.Checkpoints.unzip;
import static io.p2pcomm.internal.cli.gather.Checkpoints.zip;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Joins containers by name, and tells them from files that are joined as bytes. */
class CheckpointGatherTest {
    private static final Path FIXTURES = Path.of("src/test/resources/npy");

    @TempDir
    Path folder;

    private boolean asBytes;
    private List<String> rules = List.of();
    private int chunkBytes = 5;
    private List<String> warnings = List.of();

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void eachArrayOfAnArchiveIsJoinedAsNumPyJoinsIt(boolean compressed) throws IOException {
        List<String> names = List.of(
                "versions", "fortran", "hollow", "orders", "swapped", "strings", "times", "padded", "nested", "empty");
        rules = List.of("0");
        byte[][] shards = new byte[3][];
        for (int rank = 0; rank < shards.length; rank++) {
            Map<String, byte[]> members = new TreeMap<>();
            for (String name : names) {
                members.put(name + ".npy", Files.readAllBytes(FIXTURES.resolve(name + "-" + rank + ".npy")));
            }
            shards[rank] = zip(compressed, "", members);
        }
        for (int bytes : new int[] {22, 1 << 20}) {
            chunkBytes = bytes;
            Map<String, byte[]> joined = unzip(join(".npz", shards));
            assertEquals(names.size(), joined.size());
            for (String name : names) {
                assertArrayEquals(
                        Files.readAllBytes(FIXTURES.resolve(name + "-all.npy")), joined.get(name + ".npy"), name);
            }
        }
        try (ZipFile output = new ZipFile(folder.resolve("out").toFile())) {
            assertTrue(output.stream().allMatch(entry -> (entry.getMethod() == ZipEntry.DEFLATED) == compressed));
        }
    }

    @Test
    void anArrayIsJoinedOverTheShardsThatHaveItAndASingleValueIsKeptOnce() throws IOException {
        Map<String, byte[]> joined = unzip(join(
                "",
                npz(Map.of("x.npy", npy("(1,)", "a"))),
                npz(Map.of("y.npy", npy("(2,)", "bc"), "step.npy", npy("()", "7"))),
                npz(Map.of("x.npy", npy("(2,)", "de"), "step.npy", npy("()", "7")))));
        assertEquals(Set.of("x.npy", "y.npy", "step.npy"), joined.keySet());
        assertArrayEquals(npy("(3,)", "ade"), joined.get("x.npy"));
        assertArrayEquals(npy("(2,)", "bc"), joined.get("y.npy"));
        assertArrayEquals(npy("()", "7"), joined.get("step.npy"));
        assertEquals(List.of(), warnings);
    }

    @Test
    void archivesThatDoNotFitAreRefusedByName() throws IOException {
        byte[] good = zip(false, "run 1", Map.of("x.npy", npy("(1, 2)", "ab"), "step.npy", npy("()", "7")));
        assertRefused("'step' in", ".npz", good, npz(Map.of("step.npy", npy("()", "8"))));
        assertRefused("has shape (1, 3)", ".npz", good, npz(Map.of("x.npy", npy("(1, 3)", "abc"))));
        assertRefused("it is truncated", ".npz", good, npz(Map.of("x.npy", npy("(1, 2)", "a"))));
        assertRefused("metadata conflict", ".npz", good, zip(false, "run 2", Map.of("x.npy", npy("(1, 2)", "ab"))));
        assertRefused("1.npz of rank 1: it is truncated", ".npz", good, Arrays.copyOf(good, good.length / 2));
        assertRefused("1.npz of rank 1: it is truncated", ".npz", good, new byte[0]);
        byte[] flipped = bytes(text(npz(Map.of("x.npy", npy("(1, 2)", "@@")))).replace("\n@@", "\n@!"));
        assertRefused("checksum is wrong", ".npz", good, flipped);
    }

    @Test
    void tensorsAreJoinedByNameAndAlignedAndTheMetadataIsKept() throws IOException {
        rules = List.of("0");
        byte[] joined = join(
                ".safetensors",
                safetensors(
                        "{'__metadata__':{'format':'pt'}," + tensor("mask", "BOOL", "[1]", 0, 1) + ","
                                + tensor("wé", "BF16", "[1,2]", 1, 5) + "," + tensor("step", "U8", "[]", 5, 6) + "}",
                        "maaaa7"),
                safetensors(
                        "{" + tensor("wé", "BF16", "[2,2]", 1, 9) + "," + tensor("step", "U8", "[]", 0, 1)
                                + ",'__metadata__':{'format':'pt','by':'b'}}",
                        "7bbbbcccc"));
        byte[] expected = safetensors(
                "{'__metadata__':{'format':'pt','by':'b'}," + tensor("wé", "BF16", "[3,2]", 0, 12) + ","
                        + tensor("mask", "BOOL", "[1]", 12, 13) + "," + tensor("step", "U8", "[]", 13, 14) + "}",
                "aaaabbbbccccm7");
        assertEquals(text(expected), text(joined));
    }

    @Test
    void tensorFilesThatDoNotFitAreRefusedByName() throws IOException {
        String w = tensor("w", "U8", "[2]", 0, 2);
        byte[] good = safetensors("{'__metadata__':{'step':'1'}," + w + "}", "ab");
        String suffix = ".safetensors";
        assertRefused("'step' is '2'", suffix, good, safetensors("{'__metadata__':{'step':'2'}," + w + "}", "ab"));
        assertRefused("has type I8", suffix, good, safetensors("{" + tensor("w", "I8", "[2]", 0, 2) + "}", "ab"));
        assertRefused("it is truncated", suffix, good, safetensors("{" + w + "}", "a"));
        assertRefused("goes on after", suffix, good, safetensors("{" + w + "}", "abc"));
        assertRefused("Duplicate", suffix, good, safetensors("{" + w + "," + w + "}", "ab"));
        assertRefused("'?[2J'", suffix, good, safetensors("{" + tensor("\\u001b[2J", "U8", "[2]", 1, 3) + "}", "abc"));
    }

    @Test
    void tensorsInSeveralShardsAreRefusedUntilEachHasARule() throws IOException {
        String header = "{" + tensor("a/up", "U8", "[1,2]", 0, 2) + "," + tensor("a/down", "U8", "[2,1]", 2, 4) + ","
                + tensor("norm[0]", "U8", "[2]", 4, 6) + "}";
        byte[][] shards = {safetensors(header, "abegnm"), safetensors(header, "cdfhnm")};
        assertRefused("each of 'a/up', 'a/down', 'norm[0]' is in several shards", "", shards);
        rules = List.of("*{down,out}=-1", "norm[0]=same");
        assertRefused("'a/up' is in several shards", "", shards);
        rules = List.of("*=same");
        assertRefused("differs from the one in", "", shards);
        rules = List.of("1");
        assertRefused("whose shape (2,) has no axis 1", "", shards);

        rules = List.of("?/[!u]own=1", "norm*=same", "0", "*up=1");
        String whole = "{" + tensor("a/up", "U8", "[2,2]", 0, 4) + "," + tensor("a/down", "U8", "[2,2]", 4, 8) + ","
                + tensor("norm[0]", "U8", "[2]", 8, 10) + "}";
        assertEquals(text(safetensors(whole, "abcdefghnm")), text(join("", shards)));
        assertEquals(List.of("--axis '*up=1' is not the first match of any array, and did nothing"), warnings);
    }

    @Test
    void aLongListOfUndecidedTensorsIsCutShort() throws IOException {
        String header = IntStream.range(0, 50)
                .mapToObj(i -> tensor("w" + i, "U8", "[1]", i, i + 1))
                .collect(Collectors.joining(",", "{", "}"));
        byte[] shard = safetensors(header, "x".repeat(50));
        assertRefused("'w7' and 42 more is in several shards", "", shard, shard);
    }

    @Test
    void noRuleAppliesToASingleValueOrToAnArrayOfOneShard() throws IOException {
        rules = List.of("5");
        Map<String, byte[]> joined = unzip(join(
                "",
                npz(Map.of("x.npy", npy("(1,)", "a"), "step.npy", npy("()", "7"))),
                npz(Map.of("step.npy", npy("()", "7")))));
        assertArrayEquals(npy("(1,)", "a"), joined.get("x.npy"));
        assertArrayEquals(npy("()", "7"), joined.get("step.npy"));
        assertArrayEquals(npy("()", "7"), join(".npy", npy("()", "7"), npy("()", "7")));
    }

    @Test
    void anArchivesArrayThatIsIdenticalInAnyTwoShardsNeedsARule() throws IOException {
        chunkBytes = 1 << 20;
        String start = "x".repeat(99_999);
        byte[] first = npz(Map.of("w.npy", npy("(100000,)", start + "a")));
        byte[] second = npz(Map.of("w.npy", npy("(100000,)", start + "b")));
        assertRefused("'w' is identical in several shards", ".npz", first, second, first);
        assertArrayEquals(
                npy("(200000,)", start + "a" + start + "b"),
                unzip(join(".npz", first, second)).get("w.npy"));
        rules = List.of("w=same");
        assertArrayEquals(
                npy("(100000,)", start + "a"), unzip(join(".npz", first, first)).get("w.npy"));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void npyFilesAreJoinedAlongAnyAxisInEitherOrder(boolean fortran) throws IOException {
        // The array of shape (2, 3, 2) whose items are a to l in C order, cut after the first index of each axis.
        String[][] cuts = fortran
                ? new String[][] {{"acebdf", "gikhjl"}, {"agbh", "ciekdjfl"}, {"agciek", "bhdjfl"}}
                : new String[][] {{"abcdef", "ghijkl"}, {"abgh", "cdefijkl"}, {"acegik", "bdfhjl"}};
        String[][] shapes = {{"(1, 3, 2)", "(1, 3, 2)"}, {"(2, 1, 2)", "(2, 2, 2)"}, {"(2, 3, 1)", "(2, 3, 1)"}};
        UnaryOperator<byte[]> ordered =
                file -> fortran ? bytes(text(file).replaceFirst("False(.*)\n", "True$1 \n")) : file;
        for (int axis = 0; axis < 3; axis++) {
            rules = List.of(String.valueOf(axis));
            byte[] joined = join(
                    ".npy",
                    ordered.apply(npy(shapes[axis][0], cuts[axis][0])),
                    ordered.apply(npy(shapes[axis][1], cuts[axis][1])));
            assertEquals(
                    text(ordered.apply(npy("(2, 3, 2)", fortran ? "agciekbhdjfl" : "abcdefghijkl"))), text(joined));
        }
    }

    @Test
    void rulesThatCannotApplyAreRefused() throws IOException {
        rules = List.of("w=1");
        assertRefused("has no name", ".npy", npy("(1, 1)", "a"), npy("(1, 1)", "b"));
        assertRefused("--axis is for", ".bin", bytes("a"), bytes("b"));
        byte[] nibbles = safetensors("{" + tensor("w", "F4", "[2,1]", 0, 1) + "}", "a");
        assertRefused("in the middle of a byte", "", nibbles, nibbles);
    }

    @Test
    void shardsLieWhereTheirMetadataSays() throws IOException {
        byte[] bottom = placed("[2,0]", "[1,3]", "gghhii");
        byte[] right = placed("[0,2]", "[2,1]", "ccff");
        byte[] left = placed("[0,0]", "[2,2]", "aabbddee");
        byte[] none = placed("[3,0]", "[0,3]", "");
        assertRefused("a shard is missing", "", bottom, left);
        assertRefused("overlaps", "", bottom, right, left, placed("[1,1]", "[1,1]", "ee"));
        assertRefused("differs from", "", bottom, right, left, placed("[0,2]", "[2,1]", "ccfF"));
        assertRefused("an offset for each axis", "", left, placed("[2]", "[1,2]", "gghh"));
        assertRefused("DCP_SHARDING_INFO is damaged", "", left, placed("[2,", "[1,2]", "gghh"));
        for (String rule : List.of("0", "1", "w=same")) {
            rules = List.of(rule);
            assertRefused("contradicts", "", bottom, right, left);
        }
        rules = List.of("0");
        assertRefused("is whole in each", "", left, left);
        assertTrue(text(join("", placed("[2,0]", "[1,2]", "gghh"), left)).endsWith("aabbddeegghh"));

        rules = List.of();
        String whole = "{'__metadata__':{'format':'pt'}," + tensor("w", "F16", "[3,3]", 0, 18) + "}";
        assertEquals(text(safetensors(whole, "aabbccddeeffgghhii")), text(join("", bottom, none, right, left, right)));
    }

    /** Returns a shard as torch.distributed.checkpoint writes it. */
    private static byte[] placed(String offsets, String shape, String data) {
        return safetensors(
                "{'__metadata__':{'format':'pt','DCP_SHARDING_INFO':'{\\'w\\':{\\'saved_offsets\\':" + offsets + "}}'},"
                        + tensor("w", "F16", shape, 0, data.length()) + "}",
                data);
    }

    @Test
    void distcpShardsAreRefusedByTheirNamesOrTheirContents() throws IOException {
        byte[] saved =
                bytes(text(npz(Map.of("archive/data.pkl", new byte[100_000]))).repeat(2));
        assertRefused("--bytes", ".distcp", bytes("a"), new byte[0]);
        assertRefused("--bytes", ".renamed", saved, saved);
    }

    @ParameterizedTest
    @ValueSource(strings = {"PAR1 rows PAR1", "ARROW1\0\0 rows ARROW1", "\211HDF\r\n\032\n rows"})
    void otherContainersAreRefusedUnlessBytesAreAskedFor(String content) throws IOException {
        assertRefused("--bytes", ".data", bytes(content), bytes(content));
        asBytes = true;
        assertEquals(content + content, text(join(".data", bytes(content), bytes(content))));
    }

    @Test
    void wholeZipFilesAreRefusedAndBytesOverrulesEveryFormat() throws IOException {
        byte[] torch = npz(Map.of("archive/data.pkl", bytes("pickle")));
        assertRefused("--bytes", ".pt", torch, torch);
        asBytes = true;
        byte[] arrays = npz(Map.of("x.npy", npy("(1,)", "a")));
        assertEquals(text(arrays).repeat(2), text(join(".npz", arrays, arrays)));
        assertEquals(text(npy("(1,)", "a")).repeat(2), text(join(".npy", npy("(1,)", "a"), npy("(1,)", "a"))));
    }

    @Test
    void thePiecesOfOneContainerAreJoinedAsBytesWhateverTheirNames() throws IOException {
        byte[] arrays = npz(Map.of("x.npy", npy("(1,)", "a")));
        byte[] tensors = safetensors("{" + tensor("w", "U8", "[9]", 0, 9) + "}", "123456789");
        chunkBytes = 1 << 10;
        for (Map.Entry<String, byte[]> file : Map.of(
                        ".npz", arrays, ".safetensors", tensors, ".parquet", bytes("PAR1 many rows PAR1"))
                .entrySet()) {
            byte[] whole = file.getValue();
            for (int cut : new int[] {1, whole.length / 2, whole.length - 1}) {
                byte[] rest = Arrays.copyOfRange(whole, cut, whole.length);
                assertArrayEquals(whole, join(file.getKey(), Arrays.copyOf(whole, cut), rest), file.getKey() + cut);
                assertEquals(List.of(), warnings);
            }
        }
    }

    @Test
    void textThatWouldFuseTwoLinesGetsAWarning() throws IOException {
        assertEquals("a\nbc\nd", text(join(".csv", bytes("a\nb"), bytes("c\n"), bytes("d"))));
        assertEquals(1, warnings.size());
        assertTrue(warnings.getFirst().contains("0.csv of rank 0, so"), warnings::toString);
        join(".csv", bytes("a\n"), bytes(""), bytes("d"));
        assertEquals(List.of(), warnings);
        join(".bin", bytes("a\0b"), bytes("c"));
        assertEquals(List.of(), warnings);
    }

    @Test
    void ranksThatDisagreeOnBytesAreRefused() throws IOException {
        write("", bytes("a"), bytes("b"));
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            JoinOptions options = new JoinOptions(Device.CPU, 8, comm.rank() == 0, List.of());
            String message = assertThrows(IllegalArgumentException.class, () -> gather(comm, "", options))
                    .getMessage();
            assertEquals("some ranks were given --bytes and others were not", message);
        });
    }

    @Test
    void ranksThatDisagreeOnRulesAreRefused() throws IOException {
        write("", npy("(1, 1)", "a"), npy("(1, 1)", "b"));
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            JoinOptions options = new JoinOptions(Device.CPU, 8, false, List.of(new AxisRule("" + comm.rank())));
            String message = assertThrows(IllegalArgumentException.class, () -> gather(comm, "", options))
                    .getMessage();
            assertEquals("the ranks were given different --axis options", message);
        });
    }

    @ParameterizedTest
    @CsvSource({".npz, .safetensors, 2", ".npz, .npy, 2", ".npz, .safetensors, 1", ".npy, .npz, 2", ".npy, .PT, 2"})
    void anOutputThatIsNamedForAnotherFormatIsRefused(String from, String to, int ranks) throws IOException {
        byte[] shard = from.equals(".npy") ? npy("(1,)", "a") : npz(Map.of("x.npy", npy("(1,)", "a")));
        write(from, shard, shard);
        Path output = folder.resolve("all" + to);
        LocalJob.run(ranks, LocalJob.Network.IN_MEMORY, comm -> {
            Path input = folder.resolve(comm.rank() + from);
            String message = assertThrows(
                            IllegalArgumentException.class,
                            () -> FileGather.run(comm, input, output, options(), (_, _) -> {}))
                    .getMessage();
            assertTrue(message.contains("not converted"), message);
        });
        assertFalse(Files.exists(output));
    }

    private byte[] join(String suffix, byte[]... shards) throws IOException {
        write(suffix, shards);
        Set<List<String>> heard = ConcurrentHashMap.newKeySet();
        LocalJob.run(shards.length, LocalJob.Network.IN_MEMORY, comm -> heard.add(gather(comm, suffix, options())));
        assertEquals(1, heard.size(), heard::toString);
        warnings = heard.iterator().next();
        return Files.readAllBytes(folder.resolve("out"));
    }

    private void assertRefused(String cause, String suffix, byte[]... shards) throws IOException {
        write(suffix, shards);
        LocalJob.run(shards.length, LocalJob.Network.IN_MEMORY, comm -> {
            String message = assertThrows(IllegalArgumentException.class, () -> gather(comm, suffix, options()))
                    .getMessage();
            assertTrue(message.contains(cause), message);
        });
        assertFalse(Files.exists(folder.resolve("out")));
    }

    private JoinOptions options() {
        return new JoinOptions(
                Device.CPU,
                chunkBytes,
                asBytes,
                rules.stream().map(AxisRule::new).toList());
    }

    private List<String> gather(P2PComm comm, String suffix, JoinOptions options) throws IOException {
        return FileGather.run(comm, folder.resolve(comm.rank() + suffix), folder.resolve("out"), options, (_, _) -> {})
                .warnings();
    }

    private void write(String suffix, byte[]... shards) throws IOException {
        for (int rank = 0; rank < shards.length; rank++) {
            Files.write(folder.resolve(rank + suffix), shards[rank]);
        }
    }

    private static byte[] bytes(String text) {
        return text.getBytes(ISO_8859_1);
    }

    private static String text(byte[] bytes) {
        return new String(bytes, ISO_8859_1);
    }
}
