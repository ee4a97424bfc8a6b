package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.bootstrap.mesh.Mesh;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;

/** Exchanges a few typed fields among all ranks while they join. */
final class Cards {
    @FunctionalInterface
    interface Writer {
        void write(DataOutputStream out) throws IOException;
    }

    @FunctionalInterface
    interface Reader<T> {
        T read(DataInputStream in) throws IOException;
    }

    private Cards() {}

    /** Returns every rank's card, in rank order. */
    static <T> List<T> exchange(Mesh mesh, Writer writer, Reader<T> reader) {
        ByteArrayOutputStream mine = new ByteArrayOutputStream();
        try {
            writer.write(new DataOutputStream(mine));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        List<T> cards = new ArrayList<>();
        for (byte[] card : mesh.exchange(mine.toByteArray())) {
            try {
                cards.add(reader.read(new DataInputStream(new ByteArrayInputStream(card))));
            } catch (IOException | IllegalArgumentException e) {
                throw new CommException("rank " + cards.size() + " described itself in a way that makes no sense", e);
            }
        }
        return cards;
    }

    static void writeBytes(DataOutputStream out, byte[] bytes) throws IOException {
        out.writeShort(bytes.length);
        out.write(bytes);
    }

    static byte[] readBytes(DataInputStream in) throws IOException {
        return in.readNBytes(in.readUnsignedShort());
    }
}
