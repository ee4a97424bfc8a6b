package io.p2pcomm.djl;

import ai.djl.nn.Parameter;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.P2PComm;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.CRC32;
import java.util.zip.CheckedOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Saves and loads all that training needs to go on, in one file that depends on neither the number of ranks nor the buckets.
 * Rank 0 alone touches the file, and tells the others of any trouble with it. Users keep these files, so every version has
 * to stay readable.
 *
 * <pre>
 * big-endian:     "P2PTRAIN", version (int), steps (long), epoch (int), examples done (long), seed (long),
 *                 the rule's name and the model's layout (each an int length and UTF-8)
 * little-endian:  each parameter's weights; then for each trained parameter, each slot of its state in float32
 * big-endian:     the CRC-32 of all that (int)
 * </pre>
 */
final class Checkpoint {
    private static final long MAGIC = 0x503250545241494EL;
    private static final int VERSION = 1;
    private static final int CHUNK_BYTES = 1 << 20;

    @FunctionalInterface
    private interface FileWork {
        void run() throws IOException;
    }

    private final P2PComm comm;
    private final Replica replica;
    private final @Nullable RuleState state;
    private final long seed;
    private final Path file;
    private final byte[] chunk = new byte[CHUNK_BYTES];
    private DataOutputStream out = new DataOutputStream(OutputStream.nullOutputStream());
    private DataInputStream in = new DataInputStream(InputStream.nullInputStream());
    private @Nullable IOException trouble;

    Checkpoint(P2PComm comm, Replica replica, @Nullable RuleState state, long seed, Path file) {
        this.seed = seed;
        this.comm = comm;
        this.replica = replica;
        this.state = state;
        this.file = file;
    }

    /** An earlier file stays until the new one is whole and on the disk. */
    void save() {
        Path partial = file.resolveSibling(file.getFileName() + ".partial");
        CRC32 checksum = new CRC32();
        try {
            onRoot(() -> {
                out = new DataOutputStream(
                        new CheckedOutputStream(new BufferedOutputStream(Files.newOutputStream(partial)), checksum));
                writeHeader();
            });
            replica.forEachWeights(weights -> onRoot(() -> write(weights)));
            if (state != null) {
                saveState(state);
            }
            onRoot(() -> {
                out.writeInt((int) checksum.getValue());
                out.close();
                try (FileChannel written = FileChannel.open(partial, StandardOpenOption.WRITE)) {
                    written.force(true);
                }
                Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
            });
        } finally {
            cleanUp(out::close);
            cleanUp(() -> Files.deleteIfExists(partial));
        }
        throwIfTroubled("save");
    }

    private void writeHeader() throws IOException {
        out.writeLong(MAGIC);
        out.writeInt(VERSION);
        out.writeLong(replica.steps);
        out.writeInt(replica.epoch);
        out.writeLong(replica.examplesDone);
        out.writeLong(seed);
        for (String text : List.of(ruleName(), replica.layout())) {
            byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
            out.writeInt(bytes.length);
            out.write(bytes);
        }
    }

    private void saveState(RuleState own) {
        for (int index = 0; index < replica.buckets.size(); index++) {
            try (Arena arena = Arena.ofConfined()) {
                Bucket bucket = replica.buckets.get(index);
                List<MemorySegment> slots = allocateSlots(own, bucket, arena);
                for (int slot = 0; slot < slots.size(); slot++) {
                    own.assemble(comm, index, slot, own.shard.parts() > 1 || comm.rank() == 0, slots.get(slot));
                }
                onRoot(() -> {
                    for (CommBuffer run : inStoredOrder(bucket, slots)) {
                        write(run);
                    }
                });
            }
        }
    }

    /** Changes nothing unless the file is sound and fits, and says when it begins to. */
    void load(Runnable beforeChanges) {
        long[] position = new long[3];
        try {
            onRoot(() -> {
                in = new DataInputStream(new BufferedInputStream(Files.newInputStream(file)));
                readHeader(position);
            });
            throwIfTroubled("load");
            beforeChanges.run();
            comm.broadcast(CommBuffer.of(position), 0);
            replica.forEachWeights(weights -> {
                onRoot(() -> read(weights));
                comm.broadcast(weights, 0);
            });
            if (state != null) {
                loadState(state);
            }
        } finally {
            cleanUp(in::close);
        }
        throwIfTroubled("load");
        replica.steps = position[0];
        replica.epoch = (int) position[1];
        replica.examplesDone = position[2];
    }

    private void readHeader(long[] position) throws IOException {
        if (Files.size(file) < Long.BYTES + 2 * Integer.BYTES || in.readLong() != MAGIC) {
            throw new IOException("it is not a checkpoint of DataParallel");
        }
        int version = in.readInt();
        if (version != VERSION) {
            throw new IOException(
                    "it has version " + version + " of the format, and this release reads version " + VERSION);
        }
        requireIntact();
        position[0] = in.readLong();
        position[1] = in.readInt();
        position[2] = in.readLong();
        long storedSeed = in.readLong();
        if (storedSeed != seed && position[2] > 0) {
            throw new IOException(
                    "it is in the middle of an epoch that was shuffled by the seed " + storedSeed + ", not " + seed);
        }
        String rule = new String(in.readNBytes(in.readInt()), StandardCharsets.UTF_8);
        if (!rule.equals(ruleName())) {
            throw new IOException("it was trained with " + rule + ", and this job uses " + ruleName());
        }
        Iterator<String> stored = new String(in.readNBytes(in.readInt()), StandardCharsets.UTF_8)
                .lines()
                .iterator();
        Iterator<String> own = replica.layout().lines().iterator();
        while (stored.hasNext() || own.hasNext()) {
            String there = stored.hasNext() ? stored.next() : "nothing";
            String here = own.hasNext() ? own.next() : "nothing";
            if (!there.equals(here)) {
                throw new IOException("it has " + there + " where the model has " + here);
            }
        }
    }

    private void requireIntact() throws IOException {
        CRC32 checksum = new CRC32();
        try (DataInputStream whole = new DataInputStream(Files.newInputStream(file))) {
            for (long left = Files.size(file) - Integer.BYTES; left > 0; left -= CHUNK_BYTES) {
                int length = (int) Math.min(left, CHUNK_BYTES);
                whole.readFully(chunk, 0, length);
                checksum.update(chunk, 0, length);
            }
            if (whole.readInt() != (int) checksum.getValue()) {
                throw new IOException("it is damaged or cut short");
            }
        }
    }

    private void loadState(RuleState own) {
        for (int index = 0; index < replica.buckets.size(); index++) {
            try (Arena arena = Arena.ofConfined()) {
                Bucket bucket = replica.buckets.get(index);
                List<MemorySegment> slots = allocateSlots(own, bucket, arena);
                onRoot(() -> {
                    for (CommBuffer run : inStoredOrder(bucket, slots)) {
                        read(run);
                    }
                });
                for (int slot = 0; slot < slots.size(); slot++) {
                    comm.broadcast(CommBuffer.of(slots.get(slot), DataType.FLOAT32), 0);
                    own.take(index, slot, slots.get(slot));
                }
            }
        }
    }

    private static List<MemorySegment> allocateSlots(RuleState own, Bucket bucket, Arena arena) {
        return Stream.generate(() -> arena.allocate(bucket.count() * Float.BYTES, Float.BYTES))
                .limit(own.rule.slots())
                .toList();
    }

    private static List<CommBuffer> inStoredOrder(Bucket bucket, List<MemorySegment> slots) {
        List<CommBuffer> runs = new ArrayList<>();
        long start = 0;
        for (Parameter parameter : bucket.parameters()) {
            for (MemorySegment slot : slots) {
                runs.add(CommBuffer.of(slot, DataType.FLOAT32)
                        .slice(start, parameter.getArray().size()));
            }
            start += parameter.getArray().size();
        }
        return runs;
    }

    private void write(CommBuffer values) throws IOException {
        CommBuffer room = CommBuffer.of(MemorySegment.ofArray(chunk), values.type());
        for (long done = 0; done < values.count(); done += room.count()) {
            int length = (int) Math.min(room.count(), values.count() - done);
            values.slice(done, length).copyTo(room.slice(0, length));
            out.write(chunk, 0, length * values.type().byteSize());
        }
    }

    private void read(CommBuffer values) throws IOException {
        CommBuffer room = CommBuffer.of(MemorySegment.ofArray(chunk), values.type());
        for (long done = 0; done < values.count(); done += room.count()) {
            int length = (int) Math.min(room.count(), values.count() - done);
            in.readFully(chunk, 0, length * values.type().byteSize());
            room.slice(0, length).copyTo(values.slice(done, length));
        }
    }

    private String ruleName() {
        return state == null ? "the trainer's optimiser" : state.rule.toString();
    }

    /** After trouble it does nothing, and rank 0 goes on through the collectives, so that nobody is left waiting. */
    private void onRoot(FileWork work) {
        if (trouble == null) {
            cleanUp(work);
        }
    }

    /** Is done after trouble too. */
    private void cleanUp(FileWork work) {
        try {
            if (comm.rank() == 0) {
                work.run();
            }
        } catch (IOException e) {
            trouble = trouble == null ? e : trouble;
        }
    }

    private void throwIfTroubled(String verb) {
        String own = trouble == null
                ? ""
                : trouble.getClass() == IOException.class ? String.valueOf(trouble.getMessage()) : trouble.toString();
        String why = new String(comm.fence(own.getBytes(StandardCharsets.UTF_8)).getFirst(), StandardCharsets.UTF_8);
        if (!why.isEmpty()) {
            throw new UncheckedIOException(
                    "rank 0 cannot " + verb + " " + file + ": " + why,
                    trouble == null ? new IOException(why) : trouble);
        }
    }
}
