package io.p2pcomm.internal.cli.gather;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One rank's part in joining files. No output is replaced before every input has been read and every output written, so
 * an output may be an input. Of the ranks on a host that name the same output, the first writes it.
 */
public final class FileGather implements AutoCloseable {
    /** How much of the output is in memory at a time. */
    public static final int CHUNK_BYTES = 8 << 20;

    private final P2PComm comm;
    private final Path input;
    private final Path output;
    private final SharedFileErrors errors;
    private final Arena arena = Arena.ofConfined();
    private @Nullable FileChannel source;
    private @Nullable Shard shard;
    private @Nullable ShardReader reader;
    private @Nullable Path target;
    private String targetIdentity = "";
    private @Nullable AtomicFile sink;

    private FileGather(P2PComm comm, Path input, Path output) {
        this.comm = comm;
        this.input = input;
        this.output = output;
        this.errors = new SharedFileErrors(comm);
    }

    /**
     * A collective. Returns a description of the output. Trouble with any rank's files is the same
     * {@code IllegalArgumentException} on all ranks.
     */
    public static String run(
            P2PComm comm, Path input, Path output, Device device, int chunkBytes, ProgressListener progress)
            throws IOException {
        try (FileGather gather = new FileGather(comm, input, output)) {
            ConcatenationPlan plan = gather.plan();
            gather.prepare(plan);
            gather.transfer(plan.layout(), device, chunkBytes, progress);
            gather.commit();
            NpyHeader array = plan.array();
            return array == null
                    ? plan.layout().items() + " bytes"
                    : "shape " + array.shapeText() + " of " + array.type();
        }
    }

    private ConcatenationPlan plan() throws IOException {
        errors.attempt("read", input, () -> {
            if (Files.exists(input) && !Files.isRegularFile(input)) {
                throw new IOException(Files.isDirectory(input) ? "it is a folder" : "it is not a regular file");
            }
            source = FileChannel.open(input);
            shard = Shard.read(comm.rank(), input, source);
        });
        errors.attempt("write", output, () -> {
            target = AtomicFile.resolve(output);
            targetIdentity = AtomicFile.identity(target);
        });
        errors.check();

        List<Shard> shards = new ArrayList<>();
        for (byte[] encoded : comm.fence(requireNonNull(shard).encode())) {
            shards.add(Shard.decode(encoded));
        }
        return ConcatenationPlan.of(shards);
    }

    private void prepare(ConcatenationPlan plan) {
        byte[] mine = targetIdentity.getBytes(UTF_8);
        if (comm.fence(mine).stream().limit(comm.rank()).noneMatch(other -> Arrays.equals(other, mine))) {
            errors.attempt("write", output, () -> sink = new AtomicFile(requireNonNull(target)));
        }
        errors.attempt(
                "read",
                input,
                () -> reader = ShardReader.of(requireNonNull(shard), requireNonNull(source), plan, arena));
        NpyHeader array = plan.array();
        if (array != null) {
            write(ByteBuffer.wrap(array.encode()));
        }
        errors.check();
    }

    private void transfer(Layout layout, Device device, int chunkBytes, ProgressListener progress) {
        if (layout.items() == 0) {
            return;
        }
        int itemBytes = layout.itemBytes();
        long chunkItems = Math.clamp(chunkBytes / itemBytes, 1, layout.items());
        MemorySegment ordered = arena.allocate(layout.interleaves() ? chunkItems * itemBytes : 0);
        try (ChunkExchange exchange = new ChunkExchange(comm, chunkItems * itemBytes, device)) {
            for (long from = 0; from < layout.items(); from += chunkItems) {
                long to = Math.min(from + chunkItems, layout.items());
                long first = layout.before(comm.rank(), from);
                long[] counts = layout.byteCounts(from, to);
                MemorySegment mine = exchange.outgoing(counts[comm.rank()]);
                errors.attempt("read", input, () -> requireNonNull(reader).read(first, mine));
                errors.check();

                MemorySegment chunk = exchange.gather(counts);
                if (layout.interleaves() && sink != null) {
                    layout.interleave(chunk, from, to, ordered);
                    chunk = ordered.asSlice(0, chunk.byteSize());
                }
                write(chunk.asByteBuffer());
                progress.advance(to * itemBytes, layout.items() * itemBytes);
            }
        }
    }

    private void write(ByteBuffer bytes) {
        AtomicFile file = sink;
        if (file != null) {
            errors.attempt("write", output, () -> file.write(bytes));
        }
    }

    private void commit() {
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
        try (arena;
                FileChannel _ = source) {
            if (sink != null) {
                sink.close();
            }
        }
    }
}
