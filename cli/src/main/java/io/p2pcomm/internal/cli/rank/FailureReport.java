package io.p2pcomm.internal.cli.rank;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a rank tells its launcher of failures, and of its joining: a marked line on standard error, which the launcher takes out. */
public sealed interface FailureReport {
    String MARK = "\0p2pcomm-note ";

    /** The program ended with an exception that is not a peer's doing. */
    record Threw(String message) implements FailureReport {}

    /** The rank's trouble came from another, whose number is {@code blamed}, or -1 if no single one is known. */
    record Follows(int blamed, String message) implements FailureReport {}

    /** The rank has joined its job, which a replacement may have to wait for. */
    record HasJoined() implements FailureReport {}

    /** The rank has shrunk away from a process that fell silent, and that was started as that rank. */
    record LeftBehind(long pid, int rank) implements FailureReport {}

    /** Returns the line to write. */
    default byte[] encode() {
        String text = switch (this) {
            case Threw(String message) -> "threw " + message;
            case Follows(int blamed, String message) -> blamed + " " + message;
            case HasJoined() -> "joined ";
            case LeftBehind(long pid, int rank) -> "left " + pid + " " + rank;
        };
        return (MARK + text + "\n").getBytes(UTF_8);
    }

    /** Hands on the note in a line, if there is one, and returns the rest: what the rank had left without a line end. */
    static byte[] extract(byte[] line, Consumer<FailureReport> notes) {
        int at = new String(line, ISO_8859_1).indexOf(MARK);
        if (at < 0) {
            return line;
        }
        int start = at + MARK.length();
        Matcher parts = Pattern.compile(
                        "(threw|joined|left(?= \\d{1,18} \\d{1,9}\n)|-?\\d{1,9}) (.*)\n", Pattern.DOTALL)
                .matcher(new String(line, start, line.length - start, UTF_8));
        if (!parts.matches()) {
            return line;
        }
        String text = parts.group(2);
        notes.accept(
                switch (parts.group(1)) {
                    case "threw" -> new Threw(text);
                    case "joined" -> new HasJoined();
                    case "left" ->
                        new LeftBehind(Long.parseLong(text.split(" ", 2)[0]), Integer.parseInt(text.split(" ", 2)[1]));
                    default -> new Follows(Integer.parseInt(parts.group(1)), text);
                });
        if (at == 0) {
            return new byte[0];
        }
        byte[] rest = Arrays.copyOf(line, at + 1);
        rest[at] = '\n';
        return rest;
    }
}
