package io.p2pcomm.internal.transport;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.internal.transport.fabric.FabricPair;
import io.p2pcomm.internal.transport.local.Doorbell;
import io.p2pcomm.internal.transport.local.MemoryLink;
import io.p2pcomm.internal.transport.shm.Hub;
import io.p2pcomm.internal.transport.tcp.TcpPair;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What {@link Link} promises, of every kind of link. Both ends are on this thread. */
@ParameterizedClass
@ValueSource(
        strings = {
            "memory",
            "shm",
            "epoll",
            "nio",
            "epoll tls",
            "nio tls",
            "epoll x4",
            "nio x4",
            "epoll tls x4",
            "nio tls x4",
            "fabric"
        })
class LinkContractTest {
    @Parameter
    String kind;

    private final Deque<AutoCloseable> resources = new ArrayDeque<>();
    private final Arena arena = Arena.ofShared();
    private final Collector collector = new Collector();
    private Poller poller = new Doorbell();
    private Link writer;
    private Link reader;

    @BeforeEach
    void connect() throws IOException {
        resources.push(arena);
        switch (kind) {
            case "memory" -> {
                List<Link> ends = MemoryLink.pair(new Doorbell(), new Doorbell());
                writer = ends.get(0);
                reader = ends.get(1);
            }
            case "shm" -> {
                assumeTrue(Linux.isSupported());
                Hub one = Hub.create(1, 2, NativeLoops.best());
                resources.push(one);
                Hub other = Hub.create(2, 2, NativeLoops.best());
                resources.push(other);
                writer =
                        one.connect(other.heap().path(), Linux.open(other.heap().path()), 2, other.layout(), 0, 1);
                reader = other.connect(one.heap().path(), Linux.open(one.heap().path()), 1, one.layout(), 1, 0);
            }
            case "fabric" -> {
                FabricPair pair = new FabricPair();
                resources.push(pair);
                poller = pair;
                writer = pair.first;
                reader = pair.second;
                pair.firstControl.open(new Collector());
                pair.secondControl.open(collector);
            }
            default -> {
                TcpPair pair = new TcpPair(kind.startsWith("nio"), kind.contains("tls"), kind.endsWith("x4") ? 4 : 1);
                resources.push(pair);
                poller = pair.network;
                writer = pair.first;
                reader = pair.second;
            }
        }
        writer.open(new Collector());
        reader.open(collector);
    }

    @AfterEach
    void disconnect() throws Exception {
        for (AutoCloseable resource : resources) {
            resource.close();
        }
    }

    private void readUntil(BooleanSupplier done) {
        while (!done.getAsBoolean()) {
            assertFalse(Thread.interrupted(), "the test's deadline has passed");
            poller.poll(0);
            reader.drain();
        }
    }

    private static byte[] noise(int seed, int length) {
        byte[] bytes = new byte[length];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }

    private static Frame frame(int number, int length) {
        return new Frame().set(1 + number % 40, length, -number, number, Long.MIN_VALUE + number, 3L * number);
    }

    private void assertReceived(int number, int length) {
        Frame got = collector.frames.get(number);
        Frame sent = frame(number, length);
        assertEquals(
                List.of(sent.kind, sent.length, sent.context, sent.tag, sent.signature, sent.count),
                List.of(got.kind, got.length, got.context, got.tag, got.signature, got.count));
        assertArrayEquals(noise(number, length), collector.payloads.get(number), "frame " + number);
    }

    @ParameterizedTest
    @CsvSource({"false, false", "false, true", "true, false", "true, true"})
    void framesOfEverySizeComeWholeAndInOrder(boolean offHeap, boolean mayLand) {
        collector.mayLand = mayLand;
        int[] lengths = {0, 1, 15, 16, 17, 2047, 2049, 4097, 40_000, writer.maxPayload() - 1, writer.maxPayload(), 0};
        for (int number = 0; number < lengths.length; number++) {
            byte[] padded = new byte[3 + lengths[number]];
            System.arraycopy(noise(number, lengths[number]), 0, padded, 3, lengths[number]);
            Memory payload = offHeap ? Memory.of(arena.allocateFrom(ValueLayout.JAVA_BYTE, padded)) : Memory.of(padded);
            Frame frame = frame(number, lengths[number]);
            readUntil(() -> writer.write(frame, payload, 3, Link.UNIQUE));
        }
        readUntil(() -> collector.frames.size() == lengths.length);
        for (int number = 0; number < lengths.length; number++) {
            assertReceived(number, lengths[number]);
        }
        assertEquals(0, writer.maxPayload() % Long.BYTES);
    }

    @Test
    void aFullLinkRefusesAndLosesNothingThoughThePayloadsAreThenReused() {
        int length = writer.maxPayload();
        List<MemorySegment> payloads = new ArrayList<>();
        do {
            assertTrue((long) payloads.size() * length < 256 << 20, "the link is not bounded");
            payloads.add(arena.allocateFrom(ValueLayout.JAVA_BYTE, noise(payloads.size(), length)));
        } while (writer.write(frame(payloads.size() - 1, length), Memory.of(payloads.getLast()), 0, Link.UNIQUE));
        int taken = payloads.size() - 1;
        long mark = writer.mark();

        writer.copyUnsent();
        payloads.forEach(payload -> payload.fill((byte) 0));

        readUntil(() -> collector.frames.size() == taken && writer.passed(mark));
        assertTrue(taken > 0);
        for (int number = 0; number < taken; number++) {
            assertReceived(number, length);
        }
        assertTrue(writer.write(frame(taken, 0), Memory.EMPTY, 0, Link.UNIQUE));
    }

    @Test
    void whatWasWrittenBeforeTheCloseStillComes() {
        assertTrue(writer.write(frame(0, 100), Memory.of(noise(0, 100)), 0, Link.UNIQUE));
        writer.close();
        writer.close();
        // Shared memory has no end of stream: the connection beside it has.
        readUntil(() -> reader.ring() != null ? !collector.frames.isEmpty() : collector.ending != null);
        assertReceived(0, 100);
        assertEquals(reader.ring() != null ? null : FrameSink.Ending.CLOSED, collector.ending);
    }

    private final class Collector implements FrameSink {
        final List<Frame> frames = new ArrayList<>();
        final List<byte[]> payloads = new ArrayList<>();
        boolean mayLand;
        Ending ending;
        private MemorySegment landing;

        @Override
        public void onFrame(Frame frame, Memory payload, long offset) {
            frames.add(frame.copy());
            payloads.add(new byte[frame.length]);
            Memory.copy(payload, offset, Memory.of(payloads.getLast()), 0, frame.length);
        }

        @Override
        public long landing(Frame frame) {
            landing = arena.allocate(frame.length);
            return mayLand ? landing.address() : NOWHERE;
        }

        @Override
        public void onLanded(Frame frame) {
            onFrame(frame, Memory.of(landing), 0);
        }

        @Override
        public void onActivity() {}

        @Override
        public void onEnd(Ending how, String detail) {
            ending = how;
        }

        @Override
        public void onFault(Throwable fault) {
            throw new AssertionError(fault);
        }
    }
}
