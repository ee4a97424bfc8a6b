package io.p2pcomm.internal.cli.launch;

import io.p2pcomm.internal.launcher.LauncherMessage;

/** What a rank has told its launcher of its failure. */
sealed interface FailureReport {
    /** The program ended with an exception that is not a peer's doing. */
    record Threw(String message) implements FailureReport {}

    /**
     * The rank's trouble came from another.
     *
     * @param blamed that rank, or -1 if no single one is known
     * @param asLaunched whether that is the number that it was started as, and not one that may be a subgroup's
     */
    record Follows(int blamed, boolean asLaunched, String message) implements FailureReport {}

    static FailureReport of(LauncherMessage message) {
        if (message.subject() == LauncherMessage.Subject.THREW) {
            return new Threw(message.text());
        }
        return message.ranks().isEmpty()
                ? new Follows((int) message.number(), false, message.text())
                : new Follows(message.ranks().getFirst().rank(), true, message.text());
    }
}
