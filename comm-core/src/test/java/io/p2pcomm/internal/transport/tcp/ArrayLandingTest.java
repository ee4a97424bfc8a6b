package io.p2pcomm.internal.transport.tcp;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Long payloads that go from one array to another with no slab between. */
class ArrayLandingTest implements FrameSink {
    /** More than the sockets hold, so that some are sent only in part at first. */
    private static final int FRAMES = 48;

    private final List<byte[]> arrays = new ArrayList<>();
    private Link reader;
    private boolean abandonsNext;
    private int landed;

    @ParameterizedTest
    @CsvSource({"false, 1", "true, 1", "false, 3"})
    void theyLandWholeUnlessAbandoned(boolean encrypted, int connections) throws IOException {
        assumeTrue(Linux.isSupported());
        try (TcpPair pair = new TcpPair(false, encrypted, connections)) {
            reader = pair.second;
            pair.first.open(this);
            reader.open(this);
            int length = reader.maxPayload();
            byte[] source = new byte[length + FRAMES];
            new Random(1).nextBytes(source);
            for (int written = 0; landed < FRAMES; pair.network.poll(0)) {
                assertFalse(Thread.interrupted(), "the test's deadline has passed");
                while (written < FRAMES
                        && pair.first.write(
                                new Frame().set(1, length, 0, written, 0, 0),
                                Memory.of(source),
                                written,
                                Link.UNIQUE)) {
                    written++;
                }
            }
            assertEquals(FRAMES, arrays.size());
            for (int i = 0; i < FRAMES; i++) {
                byte[] expected = isAbandoned(i) ? new byte[length] : Arrays.copyOfRange(source, i, i + length);
                assertArrayEquals(expected, arrays.get(i), "frame " + i);
            }
        }
    }

    private static boolean isAbandoned(long number) {
        return number % 5 == 2;
    }

    @Override
    public Memory landingInArray(Frame frame) {
        arrays.add(new byte[frame.length]);
        abandonsNext = isAbandoned(frame.tag);
        return Memory.of(arrays.getLast());
    }

    @Override
    public void onActivity() {
        if (abandonsNext) {
            abandonsNext = false;
            reader.abandonLanding();
            Arrays.fill(arrays.getLast(), (byte) 0);
        }
    }

    @Override
    public void onLanded(Frame frame) {
        assertTrue(frame.tag == landed++ && !abandonsNext);
    }

    @Override
    public long landing(Frame frame) {
        return NOWHERE;
    }

    @Override
    public void onFrame(Frame frame, Memory payload, long offset) {
        throw new AssertionError("frame " + frame.tag + " went through a slab");
    }

    @Override
    public void onEnd(Ending ending, String detail) {}

    @Override
    public void onFault(Throwable fault) {
        throw new AssertionError(fault);
    }
}
