package io.p2pcomm.internal.cli.rank;

import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.MismatchException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.bootstrap.config.ResourceLimits;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.util.Arrays;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** Turns an exception into one line for the user, and a note for the launcher. */
public final class Failures {
    /** The logger that gets the stack traces behind the lines. */
    static final String TRACES = "io.p2pcomm.trace";

    private static final int MAX_CAUSES = 20;

    /** Keeps a note within what a pipe writes in one piece. */
    private static final int MAX_NOTE_CHARS = 1000;

    private Failures() {}

    /** Reports the failure of a command. Only a defect gets a stack trace. */
    public static void report(Throwable thrown) {
        Throwable failure =
                ResourceLimits.behind(thrown).map(Throwable.class::cast).orElse(thrown);
        boolean expected = failure instanceof CommException
                || failure instanceof IllegalArgumentException
                || failure instanceof IOException
                || failure instanceof UncheckedIOException;
        tellLauncher(failure, describe(failure));
        if (expected) {
            printLine(failure, "");
        } else {
            failure.printStackTrace();
        }
    }

    /** Reports what a user's program did not catch: the library's exceptions in a line, all others as Java does. */
    static void uncaught(Thread thread, Throwable failure) {
        boolean ours = failure instanceof CommException || isRefusal(failure);
        if (thread.getName().equals("main")) {
            tellLauncher(failure, ours ? describe(failure) : oneLine(failure.toString()));
        }
        if (ours) {
            printLine(failure, caller(failure));
        } else {
            System.err.print("Exception in thread \"" + thread.getName() + "\" ");
            failure.printStackTrace();
        }
    }

    /** Returns the message in one line, with the reason that file exceptions leave to their class name. */
    public static String describe(Throwable failure) {
        return switch (failure) {
            case UncheckedIOException e -> describe(Objects.requireNonNull(e.getCause()));
            case FileSystemException e -> e.getFile() + ": " + reason(e);
            default -> oneLine(Objects.requireNonNullElse(failure.getMessage(), failure.toString()));
        };
    }

    /** Returns why a file could not be used, without its name. */
    public static String reason(Exception failure) {
        return switch (failure) {
            case NoSuchFileException _ -> "no such file or folder";
            case AccessDeniedException _ -> "permission denied";
            case FileAlreadyExistsException _ -> "a file of that name is in the way";
            case FileSystemException e -> Objects.requireNonNullElse(e.getReason(), e.toString());
            default -> describe(failure);
        };
    }

    /** Tells the launcher that this rank has lost another. The program may yet catch what follows. */
    static void noteLoss(int blamed, String message) {
        send(new FailureReport.Follows(blamed, shorten(message)));
    }

    /** Tells the launcher that all ranks fail together, so that it singles none out. */
    public static void noteShared(Throwable failure) {
        send(new FailureReport.Follows(-1, shorten(describe(failure))));
    }

    private static void tellLauncher(Throwable failure, String message) {
        send(following(failure).orElseGet(() -> new FailureReport.Threw(shorten(message))));
    }

    private static Optional<FailureReport> following(Throwable failure) {
        return Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(MAX_CAUSES)
                .filter(cause -> cause instanceof PeerFailedException
                        || cause instanceof CommTimeoutException
                        || cause instanceof MismatchException)
                .findFirst()
                .map(cause -> new FailureReport.Follows(
                        cause instanceof PeerFailedException peer ? peer.rank() : -1, shorten(describe(cause))));
    }

    static void send(FailureReport note) {
        if (RankProperties.isSupervised()) {
            // The program may have redirected System.err.
            new PrintStream(new FileOutputStream(FileDescriptor.err)).writeBytes(note.encode());
        }
    }

    private static void printLine(Throwable failure, String suffix) {
        String who = RankProperties.isRank() ? "rank " + RankProperties.rank() + ": " : "";
        System.err.println("p2pcomm: " + who + describe(failure) + suffix);
        if (RankProperties.isRank()) {
            LoggerFactory.getLogger(TRACES).debug("failed", failure);
        }
    }

    private static boolean isRefusal(Throwable failure) {
        StackTraceElement[] frames = failure.getStackTrace();
        return (failure instanceof IllegalArgumentException || failure instanceof IllegalStateException)
                && frames.length > 0
                && isLibrary(frames[0]);
    }

    /** Returns the place in the user's program, which is all that the stack trace would have added. */
    private static String caller(Throwable failure) {
        return Arrays.stream(failure.getStackTrace())
                .filter(frame -> !isLibrary(frame) && frame.getModuleName() == null)
                .filter(frame -> !frame.getClassName().startsWith("io.netty."))
                .findFirst()
                .map(frame -> " (at " + frame.getFileName() + ":" + frame.getLineNumber() + ")")
                .orElse("");
    }

    private static boolean isLibrary(StackTraceElement frame) {
        return frame.getClassName().matches("io\\.p2pcomm\\.((cuda\\.)?[^.]+|(cuda\\.)?internal\\.(?!cli\\.).*)");
    }

    private static String oneLine(String text) {
        return text.strip().replaceAll("\\s*\\R\\s*", " ");
    }

    private static String shorten(String text) {
        return text.length() > MAX_NOTE_CHARS ? text.substring(0, MAX_NOTE_CHARS) + "..." : text;
    }
}
