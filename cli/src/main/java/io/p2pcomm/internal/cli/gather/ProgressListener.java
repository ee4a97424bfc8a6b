package io.p2pcomm.internal.cli.gather;

/** Hears how much of the output has been written. */
@FunctionalInterface
public interface ProgressListener {
    void advance(long doneBytes, long totalBytes);
}
