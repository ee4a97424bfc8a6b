package io.p2pcomm.internal.launcher;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.List;

/**
 * One message between a rank and its launcher, or between two launchers.
 *
 * @param sentNanos the sender's {@link System#nanoTime}, which the processes of one host have in common
 */
@SuppressWarnings("EnumOrdinal") // The order is on the wire.
public record LauncherMessage(Subject subject, long number, List<LaunchedRank> ranks, String text, long sentNanos) {
    /** Longer texts are cut. */
    private static final int MAX_TEXT_CHARS = 1000;

    static final int MAX_BYTES = 1 << 20;

    public enum Subject {
        /** From a rank. Number: its peer timeout in milliseconds. */
        JOINED,
        /** From a rank: its program has ended with an exception that is not a peer's doing. Text: the exception. */
        THREW,
        /**
         * From a rank: its trouble came from another. Ranks: that one, if it is known. Number: otherwise the number that the
         * rank's communicator has for it, or -1. Text: the failure.
         */
        FOLLOWS,
        /** From a rank: it is about to vote in a shrink for a side without these ranks, which may be running still. */
        LEAVES_OUT,
        /** From a rank, and passed on between launchers: the job has shrunk away from these ranks, which may be running still. */
        LEFT_BEHIND,
        /** From a launcher: the first of the ranks has ended. That does not count for the rest, whom it had left out. */
        ENDED,
        /** From a launcher, and back from a rank that has a communicator open. Launchers also send it to each other. */
        HEARTBEAT,
        /** Between launchers: a rank has failed, and the attempt is to end. */
        ALARM,
        /** Between launchers: a rank has finished the job. */
        FINISHED,
        /** Between launchers. Number: 1 if the host has a rank that could take a newcomer in, and otherwise 0. */
        MEMBERS,
        /** Between launchers: all of the host's ranks have ended. Number: its share of a count. */
        TALLY,
        /** Between launchers: the sender has no more to say, and waits for the connection to be closed. */
        GOODBYE
    }

    public static LauncherMessage of(Subject subject, long number) {
        return of(subject, number, List.of(), "");
    }

    public static LauncherMessage of(Subject subject, List<LaunchedRank> ranks) {
        return of(subject, 0, ranks, "");
    }

    public static LauncherMessage of(Subject subject, long number, List<LaunchedRank> ranks, String text) {
        String shown = text.length() > MAX_TEXT_CHARS ? text.substring(0, MAX_TEXT_CHARS) + "..." : text;
        return new LauncherMessage(subject, number, List.copyOf(ranks), shown, System.nanoTime());
    }

    byte[] encode() {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (DataOutputStream out = new DataOutputStream(bytes)) {
            out.writeByte(subject.ordinal());
            out.writeLong(number);
            out.writeUTF(text);
            out.writeLong(sentNanos);
            for (LaunchedRank rank : ranks) {
                rank.write(out);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return bytes.toByteArray();
    }

    static LauncherMessage decode(byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        int subject = in.readUnsignedByte();
        if (subject >= Subject.values().length) {
            throw new ProtocolException("a message of unknown kind " + subject);
        }
        long number = in.readLong();
        String text = in.readUTF();
        long sentNanos = in.readLong();
        List<LaunchedRank> ranks = new ArrayList<>();
        while (in.available() > 0) {
            ranks.add(LaunchedRank.read(in));
        }
        return new LauncherMessage(Subject.values()[subject], number, List.copyOf(ranks), text, sentNanos);
    }
}
