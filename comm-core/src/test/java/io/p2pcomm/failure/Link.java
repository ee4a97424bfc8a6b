package io.p2pcomm.failure;

/** What a test's ranks talk through. */
enum Link {
    SHM,
    TCP,
    NIO;

    Setup setup() {
        return Setup.over(this);
    }
}
