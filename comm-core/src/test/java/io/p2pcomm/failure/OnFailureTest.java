package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.CommException;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.PeerFailedException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A rank that makes no call, or waits with no deadline, still hears of a lost peer. */
class OnFailureTest {
    private static void throwFailure(Seat seat) throws Exception {
        throw seat.comm().onFailure().get();
    }

    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void anIdleRankHearsOfADeath(Link link) {
        try (Job job = Job.joined(link.setup(), 2, 1)) {
            job.rank(0).run(seat -> assertFalse(seat.comm().onFailure().isDone()));
            Call<Void> idle = job.rank(0).start(OnFailureTest::throwFailure);

            job.process(1).kill();

            idle.blames(1);
            job.rank(0).run(seat -> {
                CommException next = assertThrows(PeerFailedException.class, seat.comm()::barrier);
                assertEquals(
                        next.getMessage(), seat.comm().onFailure().getNow(null).getMessage());
            });
        }
    }

    @Test
    @Tag("slow")
    void aFrozenRankIsNoticedWithNoDeadline() {
        Setup endless = Link.SHM.setup().impatient().and(builder -> builder.operationTimeout(Duration.ZERO));
        try (Job job = Job.joined(endless, 3, 2)) {
            Call<Void> idle = job.rank(0).start(OnFailureTest::throwFailure);
            Call<Void> waiting = job.rank(1).start(seat -> seat.comm().broadcast(0L, 0));

            job.process(2).stop();

            List.of(idle, waiting).forEach(call -> call.blames(2, "rank 2 was given up"));
        }
    }

    @Test
    void aCallbackMayShrinkAndOnlySplitsWithTheCulpritFail() {
        LocalJob.run(3, LocalJob.Network.IN_MEMORY, comm -> {
            P2PComm part = comm.split(comm.rank() / 2, 0);
            CompletableFuture<CommException> ofPart = part.onFailure();
            if (comm.rank() == 2) {
                comm.recvLong(0, 0);
                comm.recvLong(1, 0);
                comm.abort();
                assertInstanceOf(CommAbortedException.class, ofPart.get());
                return;
            }
            CompletableFuture<P2PComm> shrunk = comm.onFailure().thenApply(_ -> comm.shrink());
            comm.send(0L, 2, 0);
            try (P2PComm survivors = shrunk.get()) {
                assertEquals(2, survivors.worldSize());
                assertFalse(ofPart.isDone() || survivors.onFailure().isDone());
                survivors.barrier();
            }
        });
    }

    @Test
    void closingCancelsItAndARankThatStaysOnIsToldOfTheDeparture() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            comm.onFailure().cancel(false);
            CompletableFuture<CommException> failure = comm.onFailure();
            CompletableFuture<CommException> ofSplit =
                    comm.split(comm.rank(), 0).onFailure();
            assertFalse(failure.isDone());
            comm.barrier();
            if (comm.rank() == 0) {
                assertEquals(
                        1,
                        assertInstanceOf(PeerFailedException.class, failure.get())
                                .rank());
            }
            comm.close();
            assertEquals(comm.rank() == 1, failure.isCancelled());
            assertEquals(comm.rank() == 1, comm.onFailure().isCancelled());
            assertTrue(ofSplit.isCancelled());
        });
    }
}
