package io.p2pcomm.internal.bootstrap.config;

import static io.p2pcomm.internal.bootstrap.Joiner.assertMentions;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.internal.bootstrap.Job;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PeerListTest {
    @TempDir
    Path folder;

    @Test
    void blanksAndEmptyEntriesAreHarmless() {
        assertEquals(List.of("a:1", "[::1]:2"), PeerList.parse(" a:1 ,,\t[::1]:2\u00a0, "));
        Job job = Job.ofPeers(" [0:0::1]:2", List.of("127.0.0.1:1 ", "", "[::1]:2", " "));
        assertEquals(List.of(1, 2), List.of(job.rank(), job.worldSize()));
    }

    @Test
    void selfMayBeAnAddressOfItsEntry() {
        assertEquals(
                1,
                Job.ofPeers("127.0.0.1:2", List.of("localhost:1", "LocalHost:2"))
                        .rank());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            127.0.0.1:2,127.0.0.1:3             | 127.0.0.1:1, is not in the peer list
            127.0.0.1:1,127.0.0.1:2,127.0.0.1:1 | repeat: rank 0 is 127.0.0.1:1 and rank 2
            127.0.0.1:1,localhost:1             | repeat
            127.0.0.1:1,127.0.0.1:65536         | the port '65536'
            127.0.0.1:1,127.0.0.1:0             | the port '0'
            127.0.0.1:1,127.0.0.1:http          | the port 'http'
            127.0.0.1:1,127.0.0.1               | has no port
            127.0.0.1:1,[::1]                   | has no port
            127.0.0.1:1,::1:5000                | brackets
            127.0.0.1:1,:5000                   | neither a host name
            127.0.0.1:1,a:1 b:2                 | neither a host name
            127.0.0.1:1,0.0.0.0:2               | names no host
            ,                                   | empty
            """)
    void aBadListIsRefusedWithItsCause(String list, String cause) {
        assertMentions(
                assertThrows(IllegalArgumentException.class, () -> Job.ofPeers("127.0.0.1:1", PeerList.parse(list))),
                cause);
    }

    @Test
    void anUnknownHostIsNamed() {
        // No resolver can put an empty label into a query, so this fails without asking a name server.
        List<String> peers = List.of("127.0.0.1:1", "no..such.invalid:2");
        assertMentions(
                assertThrows(IllegalArgumentException.class, () -> Job.ofPeers("127.0.0.1:1", peers)),
                "unknown host 'no..such.invalid'");
    }

    @Test
    void aFileIsReadAsPeopleTypeIt() throws IOException {
        Path file =
                Files.writeString(folder.resolve("peers"), "\uFEFFa:1  # first\r\n\r\n# b:9\r\n  b:2, [::1]:3,\rc:4");
        assertEquals(List.of("a:1", "b:2", "[::1]:3", "c:4"), PeerList.read(file));
    }

    @Test
    void aBadFileIsRefusedWithItsLine() throws IOException {
        Path file = folder.resolve("peers");
        Executable read = () -> PeerList.read(file);
        assertMentions(assertThrows(IllegalArgumentException.class, read), file.toString(), "does not exist");
        Files.writeString(file, "# nobody\n");
        assertMentions(assertThrows(IllegalArgumentException.class, read), "no peers");
        Files.writeString(file, "a:1\n\nb slots=2\n");
        assertMentions(assertThrows(IllegalArgumentException.class, read), "line 3", "b slots=2");
        Files.writeString(file, "a:1\n", StandardCharsets.UTF_16);
        assertMentions(assertThrows(IllegalArgumentException.class, read), "not UTF-8");
    }
}
