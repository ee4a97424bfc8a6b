package io.p2pcomm.internal.cli.gather;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.npy.NpzIndex;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One rank's part in joining files. No output is replaced before every input has been read and every output written, so
 * an output may be an input. Of the ranks on a host that name the same output, the first writes it.
 */
public final class FileGather implements AutoCloseable {
    /** What the output holds, and what the user should know about it. Both are the same on all ranks. */
    public record JoinReport(String description, List<String> warnings) {}

    private final P2PComm comm;
    private final Path input;
    private final Path output;
    private final JoinOptions options;
    private final SharedFileErrors errors;
    private final List<String> warnings = new ArrayList<>();
    private @Nullable ShardFile source;
    private @Nullable Path target;
    private String targetIdentity = "";
    private @Nullable AtomicFile sink;
    private @Nullable JoinedFile writer;

    /** What this rank tells the others next about its input. */
    private byte[] news = new byte[0];

    private FileGather(P2PComm comm, Path input, Path output, JoinOptions options) {
        this.comm = comm;
        this.input = input;
        this.output = output;
        this.options = options;
        this.errors = new SharedFileErrors(comm);
    }

    /** A collective. Trouble with any rank's files is the same {@code IllegalArgumentException} on all ranks. */
    public static JoinReport run(P2PComm comm, Path input, Path output, JoinOptions options, ProgressListener progress)
            throws IOException {
        try (FileGather gather = new FileGather(comm, input, output, options)) {
            ConcatenationPlan plan = gather.plan(gather.shards());
            gather.compareSingleValues(plan);
            gather.createOutput(plan);
            gather.transfer(plan, progress);
            gather.commit();
            return new JoinReport(plan.description(), gather.warnings);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(printable(String.valueOf(e.getMessage())), e);
        }
    }

    /** Names inside a file are anybody's text, and must not steer the terminal that shows them. */
    private static String printable(String text) {
        return text.replaceAll("\\p{Cc}", "?");
    }

    private List<Shard> shards() throws IOException {
        errors.attempt("read", input, () -> {
            source = new ShardFile(input);
            news = source.describe(comm.rank(), options.asBytes()).encode();
        });
        errors.attempt("write", output, () -> {
            target = AtomicFile.resolve(output);
            targetIdentity = AtomicFile.identity(target);
        });
        if (comm.fence(new byte[options.asBytes() ? 1 : 0]).stream()
                        .map(flag -> flag.length)
                        .distinct()
                        .count()
                > 1) {
            errors.refuse("some ranks were given --bytes and others were not");
        }
        errors.check();
        List<Shard> shards = new ArrayList<>();
        for (byte[] encoded : comm.fence(news)) {
            shards.add(Shard.decode(encoded));
        }
        return shards;
    }

    private ConcatenationPlan plan(List<Shard> shards) throws IOException {
        if (options.asBytes()) {
            return ConcatenationPlan.ofBytes(shards);
        }
        JoinFormat format = JoinFormat.of(shards);
        if (format.isMisnamedBy(output)) {
            errors.refuse(output + " is named for another format than the shards have, and formats are not converted");
        }
        errors.check();
        return switch (format) {
            case BYTES -> {
                JoinFormat.doubtsAboutBytes(shards).forEach(this::warn);
                yield ConcatenationPlan.ofBytes(shards);
            }
            case NPY -> ConcatenationPlan.ofNpy(shards);
            case NPZ -> ConcatenationPlan.ofNpz(shards, indexes());
            case SAFETENSORS -> ConcatenationPlan.ofSafetensors(shards);
        };
    }

    private List<NpzIndex> indexes() throws IOException {
        errors.attempt(
                "read", input, () -> news = requireNonNull(source).openArchive().encode());
        errors.check();
        List<NpzIndex> indexes = new ArrayList<>();
        for (byte[] encoded : comm.fence(news)) {
            indexes.add(NpzIndex.decode(encoded));
        }
        return indexes;
    }

    /** Comes before the transfer, so that shards of different steps are refused at once and not after an hour. */
    private void compareSingleValues(ConcatenationPlan plan) {
        List<JoinedArray> values = plan.arrays().stream()
                .filter(joined -> joined.isKeptOnce() && joined.shares().size() > 1)
                .toList();
        List<LongBuffer> prints =
                exchange(values.stream().mapToLong(this::fingerprint).toArray());
        for (int i = 0; i < values.size(); i++) {
            ArrayShare first = values.get(i).shares().getFirst();
            for (ArrayShare share : values.get(i).shares()) {
                if (prints.get(share.shard().rank()).get(i)
                        != prints.get(first.shard().rank()).get(i)) {
                    throw new IllegalArgumentException(share + " differs from the one in " + first.shard()
                            + "; it has no axis to join along, so it has to be alike in all shards");
                }
            }
        }
    }

    private long fingerprint(JoinedArray value) {
        DataFingerprint print = new DataFingerprint();
        StoredArray array = value.array();
        try (Arena arena = Arena.ofConfined();
                ShardReader reader = reader(value).orElse(null)) {
            MemorySegment buffer =
                    arena.allocate(Math.min(array.bytes(), Math.max(array.itemBytes(), options.chunkBytes())));
            for (long left = array.bytes(); reader != null && left > 0; left -= buffer.byteSize()) {
                MemorySegment next = buffer.asSlice(0, Math.min(left, buffer.byteSize()));
                errors.attempt("read", input, () -> reader.read(next));
                print.add(next);
            }
        }
        return print.value();
    }

    /** A collective. Returns each rank's fingerprints, unless some rank could not read the data for them. */
    private List<LongBuffer> exchange(long[] fingerprints) {
        errors.check();
        ByteBuffer encoded = ByteBuffer.allocate(fingerprints.length * Long.BYTES);
        encoded.asLongBuffer().put(fingerprints);
        return comm.fence(encoded.array()).stream()
                .map(bytes -> ByteBuffer.wrap(bytes).asLongBuffer())
                .toList();
    }

    private Optional<ShardReader> reader(JoinedArray joined) {
        return joined.shareOf(comm.rank())
                .map(share -> new ShardReader(requireNonNull(source), share, joined.array(), requireNonNull(target)));
    }

    private void createOutput(ConcatenationPlan plan) {
        byte[] mine = targetIdentity.getBytes(UTF_8);
        if (comm.fence(mine).stream().limit(comm.rank()).noneMatch(other -> Arrays.equals(other, mine))) {
            errors.attempt("write", output, () -> {
                sink = new AtomicFile(requireNonNull(target));
                writer = new JoinedFile(sink.channel(), plan);
            });
        }
        errors.check();
    }

    private void transfer(ConcatenationPlan plan, ProgressListener progress) {
        List<String> suspects = new ArrayList<>();
        long[] fingerprints = new long[plan.arrays().size()];
        try (ChunkedCopy copy = new ChunkedCopy(comm, errors, plan, options, this::write, progress)) {
            for (JoinedArray joined : plan.arrays()) {
                boolean suspect = plan.joinsByName() && joined.mayBeReplica(comm.worldSize());
                DataFingerprint print = new DataFingerprint();
                try (ShardReader reader = reader(joined).orElse(null)) {
                    copy.add(joined, place -> {
                        errors.attempt(
                                "read", input, () -> requireNonNull(reader).read(place));
                        if (suspect) {
                            print.add(place);
                        }
                    });
                }
                if (suspect) {
                    fingerprints[suspects.size()] = print.value();
                    suspects.add(joined.array().label());
                }
            }
            copy.flush();
        }
        warnOfReplicas(suspects, exchange(Arrays.copyOf(fingerprints, suspects.size())));
    }

    private void warnOfReplicas(List<String> suspects, List<LongBuffer> prints) {
        List<String> replicas = IntStream.range(0, suspects.size())
                .filter(i -> prints.stream()
                        .allMatch(print -> print.get(i) == prints.getFirst().get(i)))
                .mapToObj(suspects::get)
                .toList();
        if (!replicas.isEmpty()) {
            warn("these arrays are identical in every shard and may be replicas, of which the output now has "
                    + prints.size() + " copies end to end: " + String.join(", ", replicas));
        }
    }

    private void warn(String text) {
        warnings.add(printable(text));
    }

    private void write(ChunkedCopy.Writing writing) {
        JoinedFile file = writer;
        if (file != null) {
            errors.attempt("write", output, () -> writing.to(file));
        }
    }

    private void commit() {
        write(JoinedFile::finish);
        if (sink != null) {
            errors.attempt("write", output, sink::flush);
        }
        errors.check();
        if (sink != null) {
            errors.attempt("write", output, sink::commit);
        }
        errors.check();
    }

    @Override
    public void close() throws IOException {
        try (ShardFile _ = source) {
            if (sink != null) {
                sink.close();
            }
        }
    }
}
