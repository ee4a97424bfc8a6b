package io.p2pcomm.internal.cli.gather;

import java.lang.foreign.MemorySegment;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;

/**
 * 64 bits by which ranks compare data without sending it. They are two checksums with different polynomials, which
 * processors compute far faster than a cryptographic hash, and which tell apart any two values of up to 8 bytes.
 */
final class DataFingerprint {
    private final CRC32 high = new CRC32();
    private final CRC32C low = new CRC32C();

    void add(MemorySegment data) {
        high.update(data.asByteBuffer());
        low.update(data.asByteBuffer());
    }

    long value() {
        return high.getValue() << Integer.SIZE | low.getValue();
    }
}
