package io.p2pcomm.djl;

import static io.p2pcomm.djl.CheckpointWriter.CHUNK_BYTES;
import static io.p2pcomm.djl.CheckpointWriter.MAGIC;
import static io.p2pcomm.djl.CheckpointWriter.NO_RULE;
import static io.p2pcomm.djl.CheckpointWriter.VERSION;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.BitSet;
import java.util.List;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/** Has rank 0 read a file of any version of {@link CheckpointWriter} for all ranks. The methods are collectives, in their order here. */
final class CheckpointReader implements AutoCloseable {
    private static final String FROZEN_IN_VERSION_1 = " untrained";

    private final P2PComm comm;
    private final Replica replica;
    private final Path file;
    private final RootFile root;
    private final byte[] chunk = new byte[CHUNK_BYTES];
    private DataInputStream in = new DataInputStream(InputStream.nullInputStream());
    private byte[] encodedSnapshot = new byte[0];

    CheckpointReader(P2PComm comm, Replica replica, Path file) {
        this.comm = comm;
        this.replica = replica;
        this.file = file;
        this.root = new RootFile(comm, "load", file);
    }

    /**
     * Refuses a file that is not sound or does not fit, and changes nothing.
     *
     * @param resuming the settings of the job that is to go on from the file, or null if only its weights are wanted
     */
    Snapshot open(@Nullable Settings resuming) {
        root.attempt(() -> {
            in = new DataInputStream(new BufferedInputStream(Files.newInputStream(file)));
            encodedSnapshot = readHeader(resuming).encode(replica.evaluators);
        });
        root.throwIfTroubled();
        return Snapshot.decode(comm.fence(encodedSnapshot).getFirst(), replica.evaluators);
    }

    void readWeights() {
        replica.forEachWeights(replica.parameters, this::readValues);
        root.throwIfTroubled();
    }

    void readState(RuleState state, BitSet stateful) {
        state.forEachSlot(replica.at(stateful), slot -> {
            readValues(slot.buffer());
            state.take(slot);
        });
        root.throwIfTroubled();
    }

    @Override
    public void close() {
        root.cleanUp(in::close);
    }

    private Snapshot readHeader(@Nullable Settings resuming) throws IOException {
        if (Files.size(file) < Long.BYTES + 2 * Integer.BYTES || in.readLong() != MAGIC) {
            throw new IOException("it is not a checkpoint of DataParallel");
        }
        int version = in.readInt();
        if (version < 1 || version > VERSION) {
            throw new IOException(
                    "it has version " + version + " of the format, and this release reads versions up to " + VERSION);
        }
        requireIntact();
        Progress ofVersion1 = version == 1 ? readProgressOfVersion1() : null;
        long seed = in.readLong();
        String rule = new String(readBlock(), UTF_8);
        BitSet trained = readLayout();
        Snapshot snapshot = ofVersion1 != null
                ? new Snapshot(ofVersion1, trained, rule.equals(NO_RULE) ? new BitSet() : trained)
                : Snapshot.decode(readBlock(), replica.evaluators);
        if (resuming != null) {
            requireResumable(resuming, snapshot.progress(), seed, rule);
        }
        return snapshot;
    }

    /** It has no figures, so its epochs are like those that nobody has measured. */
    private Progress readProgressOfVersion1() throws IOException {
        Progress progress = new Progress(Figures.none(replica.evaluators));
        progress.steps = in.readLong();
        for (int epochs = in.readInt(); epochs > 0; epochs--) {
            progress.endEpoch();
            progress.closeEpoch(null);
        }
        progress.examplesDone = in.readLong();
        return progress;
    }

    /** Refuses another model's, and returns the parameters that version 1 marks as trained. */
    private BitSet readLayout() throws IOException {
        List<String> stored = new String(readBlock(), UTF_8).lines().toList();
        BitSet trained = new BitSet();
        for (int i = 0; i < Math.max(stored.size(), replica.parameters.size()); i++) {
            String there = i < stored.size() ? stored.get(i) : "nothing";
            String here = i < replica.parameters.size() ? replica.describe(replica.parameters.get(i)) : "nothing";
            if (!there.equals(here) && !there.equals(here + FROZEN_IN_VERSION_1)) {
                throw new IOException("it has " + there + " where the model has " + here);
            }
            trained.set(i, there.equals(here));
        }
        return trained;
    }

    private static void requireResumable(Settings settings, Progress progress, long seed, String rule)
            throws IOException {
        StepRule own = settings.rule();
        boolean needsNoState = own != null && own.slots() == 0 && rule.equals(NO_RULE);
        if (!needsNoState && !rule.equals(String.valueOf(own))) {
            throw new IOException("it was trained with " + rule + ", and this job uses " + own
                    + "; loadWeights() takes the weights alone");
        } else if (seed != settings.seed() && progress.examplesDone > 0) {
            throw new IOException("it is in the middle of an epoch that was shuffled by the seed " + seed + ", not "
                    + settings.seed());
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

    private byte[] readBlock() throws IOException {
        return in.readNBytes(in.readInt());
    }

    private void readValues(CommBuffer values) {
        root.attempt(() -> {
            CommBuffer room = CommBuffer.of(MemorySegment.ofArray(chunk), values.type());
            for (long done = 0; done < values.count(); done += room.count()) {
                int length = (int) Math.min(room.count(), values.count() - done);
                in.readFully(chunk, 0, length * values.type().byteSize());
                room.slice(0, length).copyTo(values.slice(done, length));
            }
        });
        comm.broadcast(values, 0);
    }
}
