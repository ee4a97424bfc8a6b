package io.p2pcomm.failure;

import io.p2pcomm.testing.Fabrics;

/** What a test's ranks talk through. */
enum Link {
    SHM,
    TCP,
    NIO,
    FABRIC;

    Setup setup() {
        if (this != FABRIC) {
            return Setup.over(this);
        }
        Fabrics.assumeInstalled();
        return Setup.over(this).and(builder -> builder.fabric("tcp"));
    }
}
