package io.p2pcomm.internal.cli;

import io.p2pcomm.testing.Jvms;

/** Loads what launchers and ranks load, for the cache that the tests' processes share. */
public final class QuickTrainingRun {
    private QuickTrainingRun() {}

    public static void main(String[] arguments) {
        // The rank is a JVM that only prints its version.
        Main.execute("launch", "-n", "1", "-J-version", "-cp", ".", "None");
        Jvms.main(arguments);
        System.exit(0);
    }
}
