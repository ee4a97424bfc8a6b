package io.p2pcomm.examples.djl;

import ai.djl.engine.Engine;
import java.util.Properties;

/** Starts DJL. This has to come before any other use of it, since it reads its settings once. */
final class Engines {
    private Engines() {}

    static void start() {
        Properties settings = System.getProperties();
        // Otherwise DJL downloads what it lacks, and asks a cloud's metadata service about this machine.
        settings.putIfAbsent("ai.djl.offline", "true");
        settings.putIfAbsent("OPT_OUT_TRACKING", "true");
        // Otherwise every rank takes all cores.
        settings.putIfAbsent("ai.djl.pytorch.num_threads", "1");
        Engine.getInstance();
    }
}
