package io.p2pcomm.djl;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.CommBuffer;
import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.stream.Collectors;
import java.util.zip.CRC32;
import java.util.zip.CheckedOutputStream;

/**
 * Saves all that training needs to go on, in one file that depends on neither the number of ranks nor the buckets. Users keep
 * these files, so every version has to stay readable.
 *
 * <pre>
 * big-endian:     "P2PTRAIN", the version (int), the seed (long); then, each as an int length and its bytes,
 *                 the rule's name and a line for each parameter in UTF-8, and a {@link Snapshot}
 * little-endian:  each parameter's weights; then for each stateful parameter, each slot of its state in float32
 * big-endian:     the CRC-32 of all that (int)
 * </pre>
 *
 * Version 1 has no snapshot. Before the seed it has the steps (long), the epoch (int) and the examples done (long). The lines
 * of its frozen parameters end in " untrained", and the others are the stateful ones.
 */
final class CheckpointWriter {
    static final long MAGIC = 0x503250545241494EL;
    static final int VERSION = 2;
    static final int CHUNK_BYTES = 1 << 20;

    /** Stands for the rule's name if there is no rule. */
    static final String NO_RULE = "the trainer's optimiser";

    private final byte[] chunk = new byte[CHUNK_BYTES];
    private DataOutputStream out = new DataOutputStream(OutputStream.nullOutputStream());

    private CheckpointWriter() {}

    /** An earlier file stays until the new one is whole and on the disk. A collective. */
    static void save(Stepper stepper, Replica replica, long seed, Path file) {
        new CheckpointWriter().write(stepper, replica, seed, file);
    }

    private void write(Stepper stepper, Replica replica, long seed, Path file) {
        RootFile root = new RootFile(stepper.comm, "save", file);
        Path partial = file.resolveSibling(file.getFileName() + ".partial");
        CRC32 checksum = new CRC32();
        RuleState state = stepper.state;
        try {
            root.attempt(() -> {
                out = new DataOutputStream(
                        new CheckedOutputStream(new BufferedOutputStream(Files.newOutputStream(partial)), checksum));
                writeHeader(stepper, replica, seed);
            });
            root.attempt(() ->
                    replica.forEachWeights(replica.parameters, weights -> root.attempt(() -> writeValues(weights))));
            if (state != null) {
                state.forEachSlot(replica.at(stepper.stateful()), slot -> {
                    state.assemble(stepper.comm, slot);
                    root.attempt(() -> writeValues(slot.buffer()));
                });
            }
            root.attempt(() -> {
                out.writeInt((int) checksum.getValue());
                out.close();
                try (FileChannel written = FileChannel.open(partial, StandardOpenOption.WRITE)) {
                    written.force(true);
                }
                Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
            });
        } finally {
            root.cleanUp(out::close);
            root.cleanUp(() -> Files.deleteIfExists(partial));
        }
        root.throwIfTroubled();
    }

    private void writeHeader(Stepper stepper, Replica replica, long seed) throws IOException {
        out.writeLong(MAGIC);
        out.writeInt(VERSION);
        out.writeLong(seed);
        String rule = stepper.state == null ? NO_RULE : stepper.state.rule.toString();
        String layout = replica.parameters.stream().map(replica::describe).collect(Collectors.joining("\n"));
        for (byte[] bytes : List.of(
                rule.getBytes(UTF_8), layout.getBytes(UTF_8), stepper.snapshot().encode(replica.evaluators))) {
            out.writeInt(bytes.length);
            out.write(bytes);
        }
    }

    private void writeValues(CommBuffer values) throws IOException {
        CommBuffer room = CommBuffer.of(MemorySegment.ofArray(chunk), values.type());
        for (long done = 0; done < values.count(); done += room.count()) {
            int length = (int) Math.min(room.count(), values.count() - done);
            values.slice(done, length).copyTo(room.slice(0, length));
            out.write(chunk, 0, length * values.type().byteSize());
        }
    }
}
