package io.p2pcomm.internal.bootstrap.config;

import io.p2pcomm.CommException;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;

/** Recognises the errors that a limit of the process causes, which the JDK and Netty throw without naming the limit. */
public final class ResourceLimits {
    private static final int MAX_CAUSES = 20;

    private ResourceLimits() {}

    /** Returns an exception that says which limit to raise, if a limit is behind this one. */
    public static Optional<CommException> behind(Throwable thrown) {
        return Stream.iterate(thrown, Objects::nonNull, Throwable::getCause)
                .limit(MAX_CAUSES)
                .flatMap(cause -> advice(cause).stream())
                .findFirst()
                .map(advice -> new CommException(advice, thrown));
    }

    private static Optional<String> advice(Throwable thrown) {
        String message = String.valueOf(thrown.getMessage());
        if (message.contains("Too many open files")) {
            return Optional.of("this process has run out of file descriptors; raise its limit with ulimit -n");
        }
        if (thrown instanceof OutOfMemoryError && message.contains(" direct ")) {
            return Optional.of(
                    "this JVM has run out of direct memory; raise -XX:MaxDirectMemorySize (" + message + ")");
        }
        return Optional.empty();
    }
}
