package io.p2pcomm.internal.cli.gather;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.npy.NpzIndex;
import io.p2pcomm.internal.text.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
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
            gather.compareCopies(plan);
            gather.createOutput(plan);
            gather.transfer(plan, progress);
            gather.commit();
            return new JoinReport(plan.description(), gather.warnings);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(Text.printable(String.valueOf(e.getMessage())), e);
        }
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
        if (differs(String.valueOf(options.asBytes()))) {
            errors.refuse("some ranks were given --bytes and others were not");
        } else if (differs(options.rules().toString())) {
            errors.refuse("the ranks were given different --axis options");
        }
        errors.check();
        List<Shard> shards = new ArrayList<>();
        for (byte[] encoded : comm.fence(news)) {
            shards.add(Shard.decode(encoded));
        }
        return shards;
    }

    /** A collective. */
    private boolean differs(String setting) {
        byte[] mine = setting.getBytes(UTF_8);
        return comm.fence(mine).stream().anyMatch(other -> !Arrays.equals(other, mine));
    }

    private ConcatenationPlan plan(List<Shard> shards) throws IOException {
        if (options.asBytes()) {
            return ConcatenationPlan.ofBytes(shards);
        }
        JoinFormat format = JoinFormat.of(shards, !options.rules().isEmpty());
        if (format.isMisnamedBy(output, shards)) {
            errors.refuse(output + " is named for another format than the shards have, and formats are not converted");
        }
        errors.check();
        return switch (format) {
            case BYTES -> {
                JoinFormat.doubtsAboutBytes(shards).forEach(this::warn);
                yield ConcatenationPlan.ofBytes(shards);
            }
            case NPY -> ConcatenationPlan.ofNpy(shards, options.rules());
            case NPZ -> ConcatenationPlan.ofNpz(shards, indexes(), options.rules());
            case SAFETENSORS -> ConcatenationPlan.ofSafetensors(shards, options.rules());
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

    private void compareCopies(ConcatenationPlan plan) {
        if (plan.format() == JoinFormat.BYTES) {
            return;
        }
        CopyComparison comparison = new CopyComparison(comm, errors, input, this::reader);
        if (plan.format() == JoinFormat.NPZ) {
            List<JoinedArray> undecided = plan.arrays().stream()
                    .filter(joined -> JoinedArray.isUndecided(joined.shares(), options.rules()))
                    .toList();
            ConcatenationPlan.refuseUndecided(
                    "is identical in several shards, and may be a replica",
                    comparison.withIdenticalShares(undecided).stream()
                            .map(JoinedArray::array)
                            .toList());
        }
        comparison.requireCopiesAlike(plan.arrays());
        plan.idle(options.rules())
                .forEach(rule -> warn(rule + " is not the first match of any array, and did nothing"));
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
        try (ChunkedCopy copy = new ChunkedCopy(comm, errors, plan, options, this::write, progress)) {
            for (JoinedArray joined : plan.arrays()) {
                try (ShardReader reader = reader(joined).orElse(null)) {
                    copy.add(
                            joined,
                            place -> errors.attempt(
                                    "read", input, () -> requireNonNull(reader).read(place)));
                }
            }
            copy.flush();
        }
    }

    private void warn(String text) {
        warnings.add(Text.printable(text));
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
