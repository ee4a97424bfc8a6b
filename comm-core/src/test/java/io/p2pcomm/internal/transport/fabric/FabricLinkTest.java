package io.p2pcomm.internal.transport.fabric;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.tcp.TcpPair;
import io.p2pcomm.testing.Fabrics;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What a fabric link has to get right beyond the contract of every link. */
@Tag("slow")
class FabricLinkTest {
    private static final int LONG = Frame.MAX_PAYLOAD;

    private final Arena arena = Arena.ofShared();
    private final End first = new End();
    private final End second = new End();
    private FabricPair pair;
    private int attempts;

    private void open(FabricPair opened) {
        pair = opened;
        pair.first.open(first);
        pair.firstControl.open(first);
        pair.second.open(second);
        pair.secondControl.open(second);
    }

    @AfterEach
    void close() {
        if (pair != null) {
            pair.close();
        }
        arena.close();
    }

    private void pollUntil(BooleanSupplier done) {
        while (!done.getAsBoolean()) {
            assertFalse(Thread.interrupted(), "the test's deadline has passed");
            pair.poll(0);
        }
    }

    private void pollFor(Duration time) {
        long start = System.nanoTime();
        pollUntil(() -> System.nanoTime() - start > time.toNanos());
    }

    private static byte[] noise(long number, int length) {
        byte[] bytes = new byte[length];
        new Random(number).nextBytes(bytes);
        return bytes;
    }

    private MemorySegment write(Link link, long number, int length) {
        MemorySegment payload = arena.allocateFrom(JAVA_BYTE, noise(number, length));
        pollUntil(() -> link.write(new Frame().set(1, length, 0, number, 0, 0), Memory.of(payload), 0, Link.UNIQUE));
        return payload;
    }

    @ParameterizedTest
    @ValueSource(longs = {0, Abi.FI_MR_LOCAL | Abi.FI_MR_VIRT_ADDR})
    void everyFrameComesOnceAndInOrderThoughEndpointsCloseAtAnyMoment(long modes) throws IOException {
        open(new FabricPair(modes));
        Random random = new Random(1);
        int frames = 300;
        for (int number = 0; number < frames; number++) {
            MemorySegment there = write(pair.first, number, random.nextInt(1 << random.nextInt(10, 21)));
            write(pair.second, number, random.nextInt(1 << random.nextInt(10, 21)));
            for (int polls = random.nextInt(6); polls > 0; polls--) {
                pair.poll(0);
            }
            switch (random.nextInt(20)) {
                case 0 -> pair.firstFabric.closeEndpoint();
                case 1 -> pair.secondFabric.closeEndpoint();
                case 2, 3 -> {
                    pair.first.copyUnsent();
                    there.fill((byte) 0);
                }
                default -> {}
            }
        }
        pollUntil(() -> first.numbers.size() == frames && second.numbers.size() == frames);
        assertEquals(LongStream.range(0, frames).boxed().toList(), first.numbers);
        assertEquals(first.numbers, second.numbers);
        assertTrue(pair.firstFabric.epoch() > 5);
        pollUntil(() -> pair.first.passed(pair.first.mark()) && pair.second.passed(pair.second.mark()));
    }

    @Test
    void anAbandonedLandingIsNeverWrittenAgain() throws IOException {
        open(new FabricPair());
        write(pair.first, 0, LONG);
        write(pair.first, 1, LONG);
        while (second.landing == null) {
            pair.secondFabric.poll(0);
        }
        MemorySegment abandoned = second.landing;
        assertEquals(List.of(), second.numbers);

        pair.second.abandonLanding();
        second.landing = null;
        abandoned.fill((byte) 0);

        pollUntil(() -> second.numbers.size() == 2);
        assertArrayEquals(new byte[LONG], abandoned.toArray(JAVA_BYTE));
    }

    /** The sink checks every payload that it is given. */
    @Test
    void aPeerThatWasGivenUpCannotFetchWhatTheBufferHoldsLater() throws IOException {
        open(new FabricPair());
        List<MemorySegment> payloads = new ArrayList<>();
        for (int number = 0; number < SendWindow.LONG_FRAMES; number++) {
            payloads.add(write(pair.first, number, LONG));
        }

        pair.first.sever();
        payloads.forEach(payload -> payload.fill((byte) 0));

        pollFor(Duration.ofMillis(300));
        assertNotEquals(0, pair.firstFabric.epoch());
        assertEquals(LongStream.range(0, second.numbers.size()).boxed().toList(), second.numbers);
    }

    @Test
    void withoutTheSecretNothingIsDeliveredAndTheTransferStalls() throws IOException {
        open(new FabricPair(Duration.ofMillis(500), 0, FabricLinkTest::withAnotherSecret));
        long start = System.nanoTime();
        write(pair.first, 0, 100);
        write(pair.second, 0, 100);

        pollUntil(() -> first.ending != null);

        assertTrue(System.nanoTime() - start > 500_000_000);
        assertTrue(first.ending.matches("BROKEN: .*libfabric tcp.* stalled for the peer timeout.*"), first.ending);
        assertEquals(List.of(0L), first.numbers);
        assertEquals(List.of(), second.numbers);
        assertFalse(pair.second.hasMet());
        assertTrue(pair.first.passed(pair.first.mark()));
        assertFalse(pair.first.wouldSurviveExit());
        assertTrue(pair.second.wouldSurviveExit());
    }

    private static byte[] withAnotherSecret(byte[] card) {
        card[Long.BYTES - 3] ^= 1;
        return card;
    }

    /** Rank 0 sends only to rank 1, which it cannot reach. */
    @ParameterizedTest
    @CsvSource({"true, BROKEN: a transfer to it", "false, own fault: a transfer to rank 1"})
    void aStallIsBlamedOnThePeerOnlyIfAnotherCanBeReached(boolean reachesRank2, String verdict) throws IOException {
        Fabrics.assumeInstalled();
        long timeout = TimeUnit.SECONDS.toNanos(2);
        try (TcpPair one = new TcpPair(false, false, 1);
                TcpPair two = new TcpPair(false, false, 1);
                FabricProvider tcp = FabricProvider.find("tcp", InetAddress.getLoopbackAddress(), 0);
                Fabric own = new Fabric(tcp, one.network, 0, 3, List.of(1, 2), timeout);
                Fabric rank1 = new Fabric(tcp, one.network, 1, 3, List.of(0), timeout);
                Fabric rank2 = new Fabric(tcp, two.network, 2, 3, List.of(0), timeout)) {
            first.takesFaults = true;
            open(own.link(1), withAnotherSecret(rank1.card()), one.first, first);
            open(own.link(2), reachesRank2 ? rank2.card() : withAnotherSecret(rank2.card()), two.first, first);
            open(rank1.link(0), own.card(), one.second, second);
            open(rank2.link(0), own.card(), two.second, second);

            assertTrue(own.link(1).write(new Frame().set(1, 0, 0, 0, 0, 0), Memory.EMPTY, 0, Link.UNIQUE));
            while (first.ending == null) {
                assertFalse(Thread.interrupted(), "the test's deadline has passed");
                List.of(own, rank1, rank2).forEach(fabric -> fabric.poll(0));
            }

            assertTrue(first.ending.startsWith(verdict), first.ending);
            assertEquals(List.of(), second.numbers);
        }
    }

    private static void open(FabricLink link, byte[] peersCard, Link tcp, End end) {
        link.connect(peersCard);
        link.beside(tcp).open(end);
        link.open(end);
    }

    @Test
    void aCloseThatAFullStackBreaksOffIsFinishedByTheNext() throws IOException {
        open(new FabricPair());
        // Once with room, so that no class has to be initialised on the full stack.
        pair.firstFabric.closeEndpoint();
        pollFor(Duration.ofMillis(100));
        FabricEndpoint endpoint = pair.firstFabric.endpoint();
        assertTrue(closeOnAFullStack() > 0);
        // One more close would release whatever had been left open.
        int descriptors = new File("/proc/self/fd").list().length;
        endpoint.close();
        assertEquals(descriptors, new File("/proc/self/fd").list().length);

        write(pair.first, 0, LONG);
        pollUntil(() -> second.numbers.size() == 1);
    }

    /** Returns how many attempts failed. */
    @SuppressWarnings("InfiniteRecursion")
    private int closeOnAFullStack() {
        try {
            return closeOnAFullStack();
        } catch (StackOverflowError _) {
            attempts++;
            pair.firstFabric.closeEndpoint();
            return attempts - 1;
        }
    }

    @Test
    void newsOverTcpWaitsForTheFramesThatLeftBeforeIt() throws IOException {
        open(new FabricPair());
        write(pair.first, 0, 8);
        assertTrue(pair.first.passed(pair.first.mark()));
        // The frame is lost with this endpoint, so it comes long after the news.
        pair.secondFabric.closeEndpoint();
        write(pair.firstControl, 1, 8);

        pollUntil(() -> second.numbers.size() == 2);

        assertEquals(List.of(0L, 1L), second.numbers);
    }

    @Test
    void anIdleRankSleepsUntilAFrameComes() throws IOException {
        open(new FabricPair());
        pollFor(Duration.ofMillis(50));
        var sent = CompletableFuture.runAsync(
                () -> assertTrue(pair.first.write(new Frame().set(1, 0, 0, 0, 0, 0), Memory.EMPTY, 0, Link.UNIQUE)),
                CompletableFuture.delayedExecutor(300, TimeUnit.MILLISECONDS));
        int polls = 0;
        for (; second.numbers.isEmpty(); polls++) {
            assertFalse(Thread.interrupted(), "the test's deadline has passed");
            pair.secondFabric.poll(TimeUnit.HOURS.toNanos(1));
        }
        sent.join();
        assertTrue(polls < 40, polls + " polls");
    }

    @Test
    void aSignalHandlerThatAProviderReplacesIsPutBack() {
        Fabrics.assumeInstalled();
        List<Long> before = FabricPair.signalHandlers();
        // The JVM has a handler for SIGXFSZ, which it can do without for a moment.
        int signal = 25;

        Libfabric.keepingSignals(() -> {
            Libfabric.call(Libfabric.libc("signal"), signal, 1);
            assertNotEquals(before, FabricPair.signalHandlers());
            return 0;
        });

        assertEquals(before, FabricPair.signalHandlers());
    }

    private final class End implements FrameSink {
        final List<Long> numbers = new ArrayList<>();
        MemorySegment landing;
        String ending;
        boolean takesFaults;

        @Override
        public void onFrame(Frame frame, Memory payload, long offset) {
            assertArrayEquals(
                    noise(frame.tag, frame.length),
                    payload.segment(offset, frame.length).toArray(JAVA_BYTE));
            numbers.add(frame.tag);
        }

        @Override
        public long landing(Frame frame) {
            landing = arena.allocate(frame.length);
            return frame.tag % 3 == 2 ? NOWHERE : landing.address();
        }

        @Override
        public void onLanded(Frame frame) {
            if (landing == null) {
                numbers.add(frame.tag);
            } else {
                onFrame(frame, Memory.of(landing), 0);
            }
        }

        @Override
        public void onActivity() {}

        @Override
        public void onEnd(Ending how, String detail) {
            ending = how + ": " + detail;
        }

        @Override
        public void onFault(Throwable fault) {
            if (!takesFaults) {
                throw new AssertionError(fault);
            }
            ending = "own fault: " + fault.getMessage();
        }
    }
}
