package io.p2pcomm.internal.trace;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TraceRecordTest {
    private static final long DETAILS = TraceEntry.details(TraceEntry.Activity.COLLECTIVE, 0, -1, 1, false);

    @TempDir
    Path folder;

    private Path write(int capacity, int entries) throws IOException {
        TraceWriter writer = new TraceWriter(
                folder,
                new TraceHeader(7, 0, 2, "host", "process", 5, capacity, List.of("barrier"), List.of()),
                () -> 1000);
        for (int i = 0; i < entries; i++) {
            writer.add(10L * i, 10L * i + 5, 0, i, 8, 2, DETAILS);
        }
        writer.start();
        Path file = folder.resolve("rank-0-7.p2ptrace");
        writer.close();
        while (!Files.exists(file) || !TraceRecord.open(file).closed()) {
            writer.close();
        }
        return file;
    }

    private static List<Long> sequences(TraceRecord record, long damaged) throws IOException {
        List<Long> sequences = new ArrayList<>();
        assertEquals(damaged, record.read(entry -> sequences.add(entry.sequence())));
        return sequences;
    }

    @Test
    void aFullRecordKeepsItsLatestEntriesAndItsSize() throws IOException {
        Path file = write(100, 2550);
        TraceRecord record = TraceRecord.open(file);
        assertEquals(LongStream.range(2450, 2550).boxed().toList(), sequences(record, 0));
        assertEquals(List.of(2450L, 8192L + 100 * 64), List.of(record.overwritten(), Files.size(file)));
    }

    @Test
    void entriesThatFindNoRoomInMemoryAreCounted() throws IOException {
        assertEquals(10, TraceRecord.open(write(10, 65_546)).dropped());
    }

    @Test
    void anyChangedByteIsNoticedOrHarmless() throws IOException {
        Path file = write(100, 3);
        byte[] sound = Files.readAllBytes(file);
        for (int at = 0; at < sound.length; at = at == 300 ? 8192 : at + 1) {
            byte[] changed = sound.clone();
            changed[at] ^= (byte) 0x81;
            Files.write(file, changed);
            TraceRecord record;
            try {
                record = TraceRecord.open(file);
            } catch (IOException refused) {
                assertTrue(at < 8192, refused.toString());
                continue;
            }
            assertEquals(at < 8192 ? 3 : 2, sequences(record, at < 8192 ? 0 : 1).size());
        }
        Files.write(file, Arrays.copyOf(sound, sound.length - 1));
        assertEquals(List.of(0L, 1L), sequences(TraceRecord.open(file), 1));
    }

    /** Users have files like this one, so it has to stay as it is. */
    @Test
    void versionOneIsRead() throws IOException {
        TraceRecord record = TraceRecord.open(Path.of("src/test/resources/trace/version-1.p2ptrace"));
        List<String> entries = new ArrayList<>();
        assertEquals(
                0,
                record.read(entry -> entries.add(entry.kind() + " "
                        + (entry.operation() < 0
                                ? ""
                                : record.header().operations().get(entry.operation())) + " " + entry.bytes())));
        assertEquals(List.of("COLLECTIVE allreduce 8", "MESSAGE recv 8", "PAUSE  0"), entries);
        assertEquals(
                List.of(1, 2, "n1"),
                List.of(
                        record.header().rank(),
                        record.header().size(),
                        record.header().host()));
    }
}
