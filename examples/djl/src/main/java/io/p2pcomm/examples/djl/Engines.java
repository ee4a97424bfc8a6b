package io.p2pcomm.examples.djl;

import ai.djl.engine.Engine;
import io.p2pcomm.P2PComm;
import java.util.Properties;

/** Starts DJL. This has to come before any other use of it, since it reads its settings once. */
final class Engines {
    private Engines() {}

    static void start() {
        configure();
        Engine.getInstance();
    }

    private static void configure() {
        Properties settings = System.getProperties();
        // Otherwise DJL downloads what it lacks, and asks a cloud's metadata service about this machine.
        settings.putIfAbsent("ai.djl.offline", "true");
        settings.putIfAbsent("OPT_OUT_TRACKING", "true");
        // Otherwise every rank takes all cores.
        settings.putIfAbsent("ai.djl.pytorch.num_threads", "1");
    }

    static void start(P2PComm comm) {
        configure();
        // The first start unpacks PyTorch into a cache, which once for each host is enough.
        if (comm.localRank() == 0) {
            Engine.getInstance();
        }
        comm.barrier();
    }
}
