package io.p2pcomm.internal.engine.exec;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.api.CollectiveCalls;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.Issuer;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.progress.Conditions;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.progress.ErrorBoundary;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.memory.NativeLoops;
import io.p2pcomm.internal.message.CollectiveMailbox;
import io.p2pcomm.internal.message.Envelope;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Posting;
import io.p2pcomm.internal.message.Route;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.schedule.Topology;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.local.Doorbell;
import io.p2pcomm.internal.transport.local.MemoryLink;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Three runners that take turns on one thread, over links in memory. */
class ScheduleRunnerTest {
    private static final int SIZE = 3;

    private final List<String> mishaps = new ArrayList<>();
    private final List<Messenger> messengers = new ArrayList<>();
    private final List<ScheduleRunner> runners = new ArrayList<>();
    private final List<ScratchPool> pools = new ArrayList<>();

    @BeforeEach
    void connect() {
        Link[][] links = new Link[SIZE][SIZE];
        for (int rank = 0; rank < SIZE; rank++) {
            links[rank][rank] = MemoryLink.loopback();
            for (int lower = 0; lower < rank; lower++) {
                List<Link> ends = MemoryLink.pair(new Doorbell(), new Doorbell());
                links[lower][rank] = ends.get(0);
                links[rank][lower] = ends.get(1);
            }
        }
        for (int rank = 0; rank < SIZE; rank++) {
            Devices none = new Devices("none");
            Messenger messenger =
                    new Messenger(Arrays.stream(links[rank]).map(Route::over).toList(), true, none, NativeLoops.best());
            Recorder recorder = new Recorder(rank);
            messenger.open(recorder);
            pools.add(new ScratchPool(none));
            DeferredEvents events = new DeferredEvents(new ErrorBoundary(), new Conditions());
            messengers.add(messenger);
            runners.add(new ScheduleRunner(
                    new ExecutionResources(
                            messenger,
                            none,
                            new HostReducer(NativeLoops.best()),
                            Copier.toSelf(NativeLoops.best()),
                            pools.getLast(),
                            events,
                            null),
                    new Members(new int[] {0, 1, 2}, SIZE, rank),
                    new Planner(new Topology(rank, List.of(0, 0, 0), true), Set.of()),
                    messenger.collectiveMailbox(0),
                    recorder));
        }
    }

    @AfterEach
    void free() {
        pools.forEach(ScratchPool::close);
    }

    private int[] startSum(int rank, int count, ReduceOp op) {
        int[] values = new int[count];
        Arrays.setAll(values, i -> i + rank);
        Collective call = CollectiveCalls.allreduce(
                Issuer.of(new Members(new int[] {0}, 1, 0), made -> made),
                CommBuffer.of(values),
                CommBuffer.of(values),
                op);
        call.stamp(0, -1, Signatures.operatorCode(op));
        runners.get(rank).start(call);
        return values;
    }

    private void takeTurns(int... ranks) {
        for (int turn = 0; turn < 2000; turn++) {
            for (int rank : ranks) {
                messengers.get(rank).progress();
                runners.get(rank).advance();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 1000, 300_001})
    void runsToTheEnd(int count) {
        List<int[]> results = IntStream.range(0, SIZE)
                .mapToObj(rank -> startSum(rank, count, ReduceOp.SUM))
                .toList();
        takeTurns(0, 1, 2);
        results.forEach(sums ->
                assertArrayEquals(IntStream.range(0, count).map(i -> 3 * i + 3).toArray(), sums));
        assertFalse(runners.stream().anyMatch(ScheduleRunner::isRunning));
        assertEquals(List.of(), mishaps);
    }

    @Test
    void aPassBeginsBeforeTheOneBeforeItHasEnded() {
        CommBuffer values = CommBuffer.of(new byte[5 << 20]);
        Members members = new Members(new int[] {0, 1, 2}, SIZE, 1);
        Collective call = CollectiveCalls.reduce(Issuer.of(members, made -> made), values, null, ReduceOp.SUM, 0);
        call.stamp(0, -1, Signatures.operatorCode(ReduceOp.SUM));
        runners.get(1).start(call);
        takeTurns(0, 1);
        messengers.getFirst().sweep();
        CollectiveMailbox atRoot = messengers.getFirst().collectiveMailbox(0);
        for (int pass : new int[] {1, 0}) {
            assertNotNull(atRoot.post(new Posting(null, 1), CollectiveMailbox.tag(0, pass)), "pass " + pass);
        }
        assertTrue(runners.get(1).describe().contains("pass 1 of 5"));
    }

    @Test
    void knowsWhomItWaitsForAndLeavesTheBufferAloneOnceCancelled() {
        int[] values = startSum(0, 1, ReduceOp.SUM);
        takeTurns(0);
        assertTrue(runners.getFirst().isRunning());
        assertFalse(runners.getFirst().awaited().isEmpty());

        runners.getFirst().cancel();
        values[0] = -1;
        startSum(1, 1, ReduceOp.SUM);
        startSum(2, 1, ReduceOp.SUM);
        takeTurns(0, 1, 2);
        messengers.getFirst().sweep();
        assertEquals(-1, values[0]);
    }

    @Test
    void aMessageOfAnotherCallIsReportedAndNotUsed() {
        startSum(0, 1, ReduceOp.MAX);
        startSum(1, 1, ReduceOp.SUM);
        startSum(2, 1, ReduceOp.SUM);
        takeTurns(0, 1, 2);
        assertTrue(
                mishaps.stream().anyMatch(each -> each.matches("0 did not expect .|. did not expect 0")),
                mishaps.toString());
        assertTrue(runners.getFirst().isRunning());
    }

    private final class Recorder implements Mishaps, Messenger.Observer {
        private final int rank;

        Recorder(int rank) {
            this.rank = rank;
        }

        @Override
        public void onUnexpected(Envelope message, long expectedBytes) {
            mishaps.add(rank + " did not expect " + message.source());
        }

        @Override
        public void onOperatorFailed(Throwable thrown) {
            mishaps.add(thrown.toString());
        }

        @Override
        public void onNotice(int peer, Frame notice, byte[] payload) {
            mishaps.add("a notice");
        }

        @Override
        public void onGoodbye(int peer) {
            mishaps.add("a goodbye");
        }

        @Override
        public void onEnd(int peer, FrameSink.Ending ending, String detail) {
            mishaps.add(detail);
        }

        @Override
        public void onFault(Throwable fault) {
            mishaps.add(fault.toString());
        }
    }
}
