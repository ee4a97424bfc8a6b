package io.p2pcomm.internal.cli.gather;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FileGatherTest {
    private static final Path FIXTURES = Path.of("src/test/resources/npy");
    private static final int RANKS = 3;

    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(
            strings = {
                "versions",
                "fortran",
                "hollow",
                "orders",
                "swapped",
                "strings",
                "times",
                "padded",
                "nested",
                "empty"
            })
    void writesTheBytesThatNumPyDoes(String name) throws IOException {
        for (int chunkBytes : new int[] {1, 22, 1 << 20}) {
            gather(
                    rank -> FIXTURES.resolve(name + "-" + rank + ".npy"),
                    rank -> folder.resolve(chunkBytes + "-" + rank),
                    chunkBytes);
            for (int rank = 0; rank < RANKS; rank++) {
                assertArrayEquals(
                        Files.readAllBytes(FIXTURES.resolve(name + "-all.npy")),
                        Files.readAllBytes(folder.resolve(chunkBytes + "-" + rank)),
                        "chunks of " + chunkBytes);
            }
        }
    }

    @Test
    void otherFilesAreJoinedAsBytesAndAnInputMayBeTheOutput() throws IOException {
        write("0", "first,");
        write("1", "");
        write("2", "and the third");
        Files.setPosixFilePermissions(folder.resolve("2"), PosixFilePermissions.fromString("rw-------"));
        Path link = Files.createSymbolicLink(folder.resolve("link"), folder.resolve("2"));

        gather(rank -> folder.resolve("" + rank), rank -> rank == 0 ? link : folder.resolve("2"), 4);

        assertEquals("first,and the third", Files.readString(folder.resolve("2")));
        assertEquals("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(link)));
        assertTrue(Files.isSymbolicLink(link));
        assertEquals(List.of("0", "1", "2", "link"), files());
    }

    @Test
    void thePiecesOfOneNpyFileAreJoinedAsBytes() throws IOException {
        byte[] whole = Files.readAllBytes(FIXTURES.resolve("doubles.npy"));
        int[] cuts = {0, 130, 150, whole.length};
        for (int rank = 0; rank < RANKS; rank++) {
            Files.write(folder.resolve("piece" + rank), Arrays.copyOfRange(whole, cuts[rank], cuts[rank + 1]));
        }
        gather(rank -> folder.resolve("piece" + rank), _ -> folder.resolve("whole.npy"), 64);
        assertArrayEquals(whole, Files.readAllBytes(folder.resolve("whole.npy")));
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '"', textBlock = """
            missing.npy; no such file
            .; it is a folder
            scalar.npy; no axis
            objects.npy; Python objects
            doubles.npy; has type '<f8'
            wider.npy; has shape (2, 4)
            make.py; not a .npy file
            """)
    void everyRankHearsOfABadShard(String name, String cause) throws IOException {
        assertRefusedAsRank1(FIXTURES.resolve(name), cause);
    }

    @ParameterizedTest
    @CsvSource({"0, truncated", "9, truncated", "100, truncated", "151, truncated", "153, more than one array"})
    void everyRankHearsOfAShardOfTheWrongLength(int length, String cause, @TempDir Path other) throws IOException {
        byte[] bytes = Arrays.copyOf(Files.readAllBytes(FIXTURES.resolve("versions-0.npy")), length);
        assertRefusedAsRank1(Files.write(other.resolve("cut.npy"), bytes), cause);
    }

    @Test
    void noRankWritesWhenOneCannot() {
        String message = refusal(
                rank -> FIXTURES.resolve("times-" + rank + ".npy"),
                rank -> folder.resolve(rank == 2 ? "nowhere/out" : "out"),
                (_, _) -> {});
        assertTrue(message.contains("nowhere/out of rank 2: no such file or folder"), message);
        assertEquals(List.of(), files());
    }

    @Test
    void aShardThatShrinksMidwayLeavesTheOldOutput() throws IOException {
        for (int rank = 0; rank < RANKS; rank++) {
            write("" + rank, "x".repeat(100));
        }
        write("out", "old");
        String message =
                refusal(rank -> folder.resolve("" + rank), _ -> folder.resolve("out"), (_, _) -> write("2", ""));
        assertTrue(message.contains("of rank 2: it was truncated"), message);
        assertEquals("old", Files.readString(folder.resolve("out")));
        assertEquals(List.of("0", "1", "2", "out"), files());
    }

    private void assertRefusedAsRank1(Path shard, String cause) throws IOException {
        write("out", "old");
        String message = refusal(
                rank -> rank == 1 ? shard : FIXTURES.resolve("versions-" + rank + ".npy"),
                _ -> folder.resolve("out"),
                (_, _) -> {});
        assertTrue(message.contains(shard + " of rank 1") && message.contains(cause), message);
        assertEquals("old", Files.readString(folder.resolve("out")));
        assertEquals(List.of("out"), files());
    }

    private static void gather(IntFunction<Path> input, IntFunction<Path> output, int chunkBytes) {
        LocalJob.run(
                RANKS,
                LocalJob.Network.IN_MEMORY,
                comm -> FileGather.run(
                        comm,
                        input.apply(comm.rank()),
                        output.apply(comm.rank()),
                        new JoinOptions(Device.CPU, chunkBytes, false, List.of()),
                        (_, _) -> {}));
    }

    /** Returns the message, which has to be the same on all ranks. */
    private static String refusal(IntFunction<Path> input, IntFunction<Path> output, ProgressListener progress) {
        Set<String> messages = ConcurrentHashMap.newKeySet();
        LocalJob.run(RANKS, LocalJob.Network.IN_MEMORY, comm -> {
            Path from = input.apply(comm.rank());
            Path to = output.apply(comm.rank());
            messages.add(assertThrows(
                            IllegalArgumentException.class,
                            () -> FileGather.run(
                                    comm, from, to, new JoinOptions(Device.CPU, 16, false, List.of()), progress))
                    .getMessage());
        });
        assertEquals(1, messages.size(), messages::toString);
        return messages.iterator().next();
    }

    private void write(String name, String text) {
        try {
            Files.writeString(folder.resolve(name), text);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private List<String> files() {
        try (Stream<Path> files = Files.list(folder)) {
            return files.map(file -> file.getFileName().toString()).sorted().toList();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
