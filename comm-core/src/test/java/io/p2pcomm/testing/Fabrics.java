package io.p2pcomm.testing;

import static org.junit.jupiter.api.Assumptions.abort;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.api.Internals;

/** For tests over libfabric's {@code tcp} provider. */
public final class Fabrics {
    private Fabrics() {}

    /** Skips the test on a machine without it. */
    public static void assumeInstalled() {
        try {
            Internals.findFabric("tcp");
        } catch (CommException e) {
            abort(e.getMessage());
        }
    }
}
