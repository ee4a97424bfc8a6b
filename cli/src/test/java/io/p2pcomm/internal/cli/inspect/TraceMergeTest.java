package io.p2pcomm.internal.cli.inspect;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import io.p2pcomm.CommOptions;
import io.p2pcomm.LocalJob;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.trace.TraceEntry;
import io.p2pcomm.internal.trace.TraceHeader;
import io.p2pcomm.internal.trace.TraceWriter;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TraceMergeTest {
    private static final long MILLI = 1_000_000;

    @TempDir
    Path folder;

    private final ByteArrayOutputStream out = new ByteArrayOutputStream();
    private final ByteArrayOutputStream asides = new ByteArrayOutputStream();

    /** Ten allreduces of a ring, in which each rank blames its neighbour and rank 2 is 50 ms late. Each has a clock of its own. */
    private Path write(long job, int rank, String process) throws IOException {
        long skew = rank * 1000L * MILLI;
        TraceHeader header =
                new TraceHeader(job, rank, 4, "n\"" + rank, process, job, 100, List.of("allreduce"), List.of("RING"));
        TraceWriter writer = new TraceWriter(folder, header, () -> 5000 * MILLI - skew);
        for (int call = 0; call < 10; call++) {
            long start = skew + call * 100L * MILLI;
            long details = TraceEntry.details(TraceEntry.Activity.COLLECTIVE, 0, 0, (rank + 3) % 4, false);
            writer.add(
                    start + (rank == 2 ? 50 * MILLI : 0),
                    start + 51 * MILLI,
                    0,
                    call,
                    2_000_000,
                    rank == 2 ? 0 : 50 * MILLI,
                    details);
        }
        writer.start();
        writer.close();
        return folder.resolve("rank-" + rank + "-" + job + ".p2ptrace");
    }

    /** Returns how often each name is in the timeline. */
    private Map<String, Integer> merge() throws IOException {
        TraceMerge.merge(
                folder,
                Instant.EPOCH,
                new PrintStream(out, true, StandardCharsets.UTF_8),
                new PrintStream(asides, true, StandardCharsets.UTF_8));
        Map<String, Integer> names = new HashMap<>();
        try (JsonParser json =
                new JsonFactory().createParser(folder.resolve("trace.json").toFile())) {
            while (json.nextToken() != null) {
                if (json.currentToken() == JsonToken.VALUE_STRING && "name".equals(json.currentName())) {
                    names.merge(json.getText(), 1, Integer::sum);
                }
            }
        }
        return names;
    }

    @Test
    void clocksAreAlignedAndTheLastToArriveIsBlamed() throws IOException {
        for (int rank = 0; rank < 4; rank++) {
            write(1, rank, "p" + rank);
        }
        Map<String, Integer> names = merge();
        assertEquals(
                List.of(40, 30, 30, 1),
                Stream.of("allreduce", "waiting for rank 2", "transfer", "rank 3 on n\"3")
                        .map(names::get)
                        .toList());
        List<String> lines = out.toString(StandardCharsets.UTF_8).lines().toList();
        assertEquals(
                "allreduce 2000000 40 1.5 s 1.5 s 38.5 ms 2.00", lines.get(2).replaceAll(" +", " "));
        assertEquals("rank 2 was waited for most: 0.5 s", lines.getLast());
        assertEquals(0, asides.size());
    }

    @Test
    void whatIsMissingDamagedOrOlderIsNamedAndTheRestMerged() throws IOException {
        write(1, 0, "earlier");
        write(2, 0, "p0");
        Path cut = write(2, 1, "p1");
        Files.write(cut, Arrays.copyOf(Files.readAllBytes(cut), 8192 + 7 * 64));
        Path garbled = write(2, 2, "p2");
        Files.writeString(garbled, "x".repeat(9000));
        assertEquals(17, merge().get("allreduce"));
        String said = asides.toString(StandardCharsets.UTF_8);
        for (String part : List.of(
                garbled + ": it is not a trace record",
                "no record of ranks 2, 3",
                "3 of its entries",
                "earlier runs, 1 in all")) {
            assertTrue(said.contains(part), said);
        }
    }

    @Test
    void aGrownJobIsOneRun() throws IOException {
        write(1, 0, "survivor");
        write(2, 0, "survivor");
        assertEquals(1, merge().get("rank 0 of job 2 on n\"0"));
    }

    @Test
    void aFolderThatCannotBeWrittenEndsTheTracingAndNotTheJob() throws IOException {
        CommOptions options = CommOptions.builder()
                .trace(Files.createFile(folder.resolve("a file")))
                .build();
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, options, comm -> assertEquals(2, comm.allreduce(1L, ReduceOp.SUM)));
        assertThrows(IllegalArgumentException.class, this::merge);
    }
}
