package io.p2pcomm.internal.status;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;

/**
 * One rank's account of itself. Ranks are those of the job.
 *
 * @param inside whether one of its threads is waiting in the library
 * @param idleMillis since a call last ended
 * @param calls some of those that have not ended, with the one that matters most first
 * @param thread the name of the one that last called the library, if any has
 */
public record RankStatus(
        String host,
        long pid,
        boolean inside,
        long idleMillis,
        List<OpenCall> calls,
        String thread,
        List<String> stack) {
    public static final int MAX_CALLS = 2;

    private static final int MAX_TEXT_CHARS = 120;

    /**
     * A call that has not ended.
     *
     * @param group its context, which is the same on all members
     * @param members empty if they are the whole job
     * @param background whether it is a send or a receive that no thread is waiting for
     * @param moving whether it is a receive whose message has begun to come
     * @param progress how far it has come
     */
    public record OpenCall(
            String title,
            boolean collective,
            long group,
            BitSet members,
            long millis,
            BitSet waitsFor,
            boolean background,
            boolean moving,
            String progress) {}

    /** Leaves out the outermost frames of the stack, as far as it takes to keep to the limit. */
    public byte[] encode(int maxBytes) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        int fitting = 0;
        try (DataOutputStream out = new DataOutputStream(bytes)) {
            writeText(out, host);
            out.writeLong(pid);
            out.writeBoolean(inside);
            out.writeLong(idleMillis);
            out.writeByte(calls.size());
            for (OpenCall call : calls) {
                writeText(out, call.title);
                out.writeBoolean(call.collective);
                out.writeLong(call.group);
                writeRanks(out, call.members);
                out.writeLong(call.millis);
                writeRanks(out, call.waitsFor);
                out.writeBoolean(call.background);
                out.writeBoolean(call.moving);
                writeText(out, call.progress);
            }
            writeText(out, thread);
            fitting = out.size();
            for (String frame : stack) {
                out.writeUTF(frame.substring(0, Math.min(frame.length(), 2 * MAX_TEXT_CHARS)));
                fitting = out.size() <= maxBytes ? out.size() : fitting;
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return Arrays.copyOf(bytes.toByteArray(), Math.min(fitting, maxBytes));
    }

    public static RankStatus decode(byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        String host = in.readUTF();
        long pid = in.readLong();
        boolean inside = in.readBoolean();
        long idleMillis = in.readLong();
        List<OpenCall> calls = new ArrayList<>();
        for (int left = in.readUnsignedByte(); left > 0; left--) {
            calls.add(new OpenCall(
                    in.readUTF(),
                    in.readBoolean(),
                    in.readLong(),
                    readRanks(in),
                    in.readLong(),
                    readRanks(in),
                    in.readBoolean(),
                    in.readBoolean(),
                    in.readUTF()));
        }
        String thread = in.readUTF();
        List<String> stack = new ArrayList<>();
        while (in.available() > 0) {
            stack.add(in.readUTF());
        }
        return new RankStatus(host, pid, inside, idleMillis, calls, thread, stack);
    }

    private static void writeText(DataOutputStream out, String text) throws IOException {
        out.writeUTF(text.substring(0, Math.min(text.length(), MAX_TEXT_CHARS)));
    }

    private static void writeRanks(DataOutputStream out, BitSet ranks) throws IOException {
        byte[] bits = ranks.toByteArray();
        out.writeShort(bits.length);
        out.write(bits);
    }

    private static BitSet readRanks(DataInputStream in) throws IOException {
        return BitSet.valueOf(in.readNBytes(in.readUnsignedShort()));
    }
}
