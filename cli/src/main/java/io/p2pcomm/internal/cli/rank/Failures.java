package io.p2pcomm.internal.cli.rank;

import io.p2pcomm.CommException;
import io.p2pcomm.CommTimeoutException;
import io.p2pcomm.MismatchException;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.internal.bootstrap.config.ResourceLimits;
import io.p2pcomm.internal.launcher.LauncherMessage;
import io.p2pcomm.internal.launcher.LauncherMessage.Subject;
import io.p2pcomm.internal.launcher.OwnLauncher;
import io.p2pcomm.internal.text.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.NoSuchFileException;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** Turns an exception into one line for the user, and a note for the launcher. */
public final class Failures implements Thread.UncaughtExceptionHandler {
    /** The logger that gets the stack traces behind the lines. */
    static final String TRACES = "io.p2pcomm.trace";

    private static final int MAX_CAUSES = 20;

    /** For the service loader, by which a rank that does not use Logback finds this handler. */
    public Failures() {}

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
    @Override
    public void uncaughtException(Thread thread, Throwable failure) {
        boolean ours = failure instanceof CommException || isRefusal(failure);
        if (thread.getName().equals("main")) {
            tellLauncher(failure, ours ? describe(failure) : oneLine(failure.toString()));
        }
        if (ours) {
            printLine(failure, caller(failure));
        } else {
            System.err.print("Exception in thread \"" + Text.printable(thread.getName()) + "\" ");
            failure.printStackTrace();
        }
    }

    /** Returns the message in one line, with the reason that file exceptions leave to their class name. */
    public static String describe(Throwable failure) {
        return switch (failure) {
            case UncheckedIOException e -> describe(Objects.requireNonNull(e.getCause()));
            case FileSystemException e -> Text.printable(e.getFile() + ": " + reason(e));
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

    /** Tells the launcher that all ranks fail together, so that it singles none out. */
    public static void noteShared(Throwable failure) {
        tell(Subject.FOLLOWS, -1, describe(failure));
    }

    private static void tellLauncher(Throwable failure, String message) {
        Stream.iterate(failure, Objects::nonNull, Throwable::getCause)
                .limit(MAX_CAUSES)
                .filter(cause -> cause instanceof PeerFailedException
                        || cause instanceof CommTimeoutException
                        || cause instanceof MismatchException)
                .findFirst()
                .ifPresentOrElse(
                        cause -> tell(
                                Subject.FOLLOWS,
                                cause instanceof PeerFailedException peer ? peer.rank() : -1,
                                describe(cause)),
                        () -> tell(Subject.THREW, -1, message));
    }

    private static void tell(Subject subject, int blamed, String message) {
        OwnLauncher.get().tellOfFailure(LauncherMessage.of(subject, blamed, List.of(), message));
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
        return Text.printable(text.strip().replaceAll("\\s*\\R\\s*", " "));
    }
}
