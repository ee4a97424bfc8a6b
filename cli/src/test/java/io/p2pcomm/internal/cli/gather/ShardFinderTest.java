package io.p2pcomm.internal.cli.gather;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.LocalJob;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ShardFinderTest {
    @TempDir
    Path folder;

    @Test
    void theRankMayHaveLeadingZeros() {
        assertEquals(List.of("part-00012-of-12"), find("part-{rank:05d}-of-{rank}", 12, 13));
        assertEquals(List.of("12"), find("{rank:01d}", 12, 13));
    }

    @Test
    void aPatternsMatchesAreInNaturalOrderWithoutFoldersAndHiddenFiles() throws IOException {
        create("s-10.bin", "s-2.bin", "s-1.bin", ".s-1.bin", "s-3.bin/inside", "n10/x", "n9/x");
        assertEquals(List.of("s-1.bin", "s-2.bin", "s-10.bin"), find("*.bin", 0, 3));
        assertEquals(List.of("n9/x", "n10/x"), find("n*/x", 1, 2));
        assertEquals(List.of("s-2.bin"), find("s-{rank}.*", 2, 3));
    }

    @Test
    void anyOtherNumberOfMatchesIsListed() throws IOException {
        create("a1", "a2", "a3");
        String message = assertThrows(IllegalArgumentException.class, () -> find("a?", 0, 2))
                .getMessage();
        assertTrue(message.contains("2 in all, but matches 3: ") && message.endsWith("/a3"), message);
        message = assertThrows(IllegalArgumentException.class, () -> find("b*", 0, 2))
                .getMessage();
        assertTrue(message.endsWith("matches none"), message);
    }

    @Test
    void aPathThatExistsAsWrittenIsNoPattern() throws IOException {
        create("a[12]", "a1", "a2", "b{rank:02d}", "b00", "c[1]/x1", "c[1]/x2");
        assertEquals(List.of("a[12]"), find("a[12]", 0, 2));
        assertEquals(List.of("b{rank:02d}"), find("b{rank:02d}", 0, 2));
        assertEquals(List.of("c[1]/x1", "c[1]/x2"), find("c[1]/x*", 0, 2));
    }

    @Test
    void ranksThatSeeOtherFilesAreRefused() throws IOException {
        create("0/a", "0/b", "1/b", "1/c");
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            assertEquals(
                    folder.resolve(List.of("0/a", "0/b").get(comm.rank())), ShardFinder.find(comm, folder + "/0/*"));
            String pattern = folder + "/" + comm.rank() + "/*";
            String message = assertThrows(IllegalArgumentException.class, () -> ShardFinder.find(comm, pattern))
                    .getMessage();
            assertTrue(message.contains("other files for rank 1 than for rank 0"), message);
        });
    }

    private List<String> find(String input, int rank, int ranks) {
        return ShardFinder.files(folder + "/" + input, rank, ranks).stream()
                .map(path -> folder.relativize(path).toString())
                .toList();
    }

    private void create(String... names) throws IOException {
        for (String name : names) {
            Files.createDirectories(folder.resolve(name).getParent());
            Files.createFile(folder.resolve(name));
        }
    }
}
