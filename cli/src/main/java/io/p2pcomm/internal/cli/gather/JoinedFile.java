package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import io.p2pcomm.internal.cli.npy.NpzWriter;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import org.jspecify.annotations.Nullable;

/** Writes the output: a header with the arrays one after another, or an archive with a member for each. */
final class JoinedFile {
    private final FileChannel file;
    private final @Nullable NpzWriter archive;

    JoinedFile(FileChannel file, ConcatenationPlan plan) throws IOException {
        this.file = file;
        this.archive = plan.format() == JoinFormat.NPZ ? new NpzWriter(file, plan.comment()) : null;
        write(ByteBuffer.wrap(plan.header()));
    }

    void beginArray(JoinedArray joined) throws IOException {
        if (archive != null) {
            NpyHeader npy = joined.array().npy();
            byte[] header = npy == null ? new byte[0] : npy.encode();
            boolean compressed = joined.shares().stream().anyMatch(ArrayShare::compressed);
            archive.beginMember(
                    joined.array().name(), header.length + joined.array().bytes(), compressed);
            archive.write(ByteBuffer.wrap(header));
        }
    }

    void write(ByteBuffer bytes) throws IOException {
        if (archive != null) {
            archive.write(bytes);
            return;
        }
        while (bytes.hasRemaining()) {
            file.write(bytes);
        }
    }

    void endArray() throws IOException {
        if (archive != null) {
            archive.endMember();
        }
    }

    void finish() throws IOException {
        if (archive != null) {
            archive.finish();
        }
    }
}
