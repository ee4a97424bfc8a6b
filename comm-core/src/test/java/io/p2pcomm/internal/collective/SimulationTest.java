package io.p2pcomm.internal.collective;

import static io.p2pcomm.internal.collective.Call.RECV;
import static io.p2pcomm.internal.collective.Call.SEND;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.ScheduleBuilder;
import io.p2pcomm.internal.schedule.Shape;
import java.util.List;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;

/** The checker has to catch each kind of faulty schedule, or its silence about the real ones means nothing. */
class SimulationTest {
    @Test
    void catchesADeadlockThatBufferedLinksWouldHide() {
        assertCaught("deadlock", Operation.ALLREDUCE, false, (steps, rank) -> {
            steps.send(1 - rank, SEND, 1);
            steps.endRound();
            steps.receiveReduce(1 - rank, SEND, RECV, 1, rank == 1);
        });
    }

    @Test
    void catchesAHazardThatExistsOnlyInPlace() {
        assertCaught(
                "reads what its round writes",
                Operation.ALLREDUCE,
                true,
                (steps, rank) -> swap(steps, rank, rank == 1));
    }

    @Test
    void catchesOperandsOutOfOrder() {
        assertCaught("out of order", Operation.ALLREDUCE, false, (steps, rank) -> swap(steps, rank, rank == 0));
    }

    @Test
    void catchesRanksWithDifferentBits() {
        assertCaught("other bits", Operation.ALLREDUCE, false, (steps, rank) -> swap(steps, rank, false));
    }

    @Test
    void catchesAWrongResult() {
        assertCaught("wrong result", Operation.ALLREDUCE, false, (steps, _) -> steps.copy(SEND, RECV, 1));
    }

    @Test
    void catchesMisuseOfBuffers() {
        assertCaught("writes an input", Operation.ALLREDUCE, false, (steps, _) -> steps.copy(RECV, SEND, 1));
        assertCaught("never written", Operation.ALLREDUCE, false, (steps, _) -> steps.copy(steps.scratch(1), RECV, 1));
        assertCaught("outside", Operation.ALLREDUCE, false, (steps, _) -> steps.copy(SEND, RECV, 2));
        assertCaught("too much scratch", Operation.ALLREDUCE, false, (steps, _) -> steps.scratch(1 << 23));
    }

    @Test
    void catchesABarrierThatLetsARankOutEarly() {
        assertCaught(
                "before all began",
                Operation.BARRIER,
                false,
                (steps, rank) ->
                        BroadcastDirect.add(steps, new Team(rank, 2, member -> member), steps.scratch(0), 0, 0));
    }

    private static void swap(ScheduleBuilder steps, int rank, boolean incomingFirst) {
        steps.send(1 - rank, SEND, 1);
        steps.receiveReduce(1 - rank, SEND, RECV, 1, incomingFirst);
    }

    private static void assertCaught(
            String fault, Operation operation, boolean inPlace, BiConsumer<ScheduleBuilder, Integer> schedule) {
        Job job = new Job(operation, List.of(0, 1), 4, 1, false, Shape.NO_ROOT, true, _ -> inPlace, false);
        AssertionError error = assertThrows(
                AssertionError.class,
                () -> Simulation.check(
                        job, rank -> Plans.whole(Algorithm.ALLREDUCE_DIRECT, steps -> schedule.accept(steps, rank))));
        assertTrue(error.getMessage().contains(fault), error.getMessage());
    }
}
