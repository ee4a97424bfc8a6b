package io.p2pcomm;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.testing.Link;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The memory of closed results serves later ones, and never one that is open or in use. */
class GatheredTest {
    private static Gathered gather(P2PComm comm, int... values) {
        return comm.allgatherv(CommBuffer.of(values));
    }

    @Test
    void onlyAClosedResultsMemoryIsUsedAgain() {
        Link.MEMORY.run(1, comm -> {
            Gathered first = gather(comm, 1, 2);
            long address = first.data().segment().address();
            CommBuffer slice = first.data().slice(0, 1);
            first.close();
            first.close();
            assertThrows(IllegalStateException.class, first.data()::segment);
            assertThrows(IllegalArgumentException.class, () -> comm.broadcast(slice, 0));

            try (Gathered second = gather(comm, 3, 4, 5);
                    Gathered third = gather(comm, 6)) {
                assertEquals(address, second.data().segment().address());
                assertNotEquals(address, third.data().segment().address());
                assertArrayEquals(new int[] {3, 4, 5}, second.data().segment().toArray(JAVA_INT));
            }
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closingAResultFailsACallThatUsesIt(boolean throughSegment) {
        Link.MEMORY.run(1, comm -> {
            Gathered result = gather(comm, 1, 2);
            CommBuffer used = throughSegment ? CommBuffer.of(result.data().segment(), DataType.INT32) : result.data();
            Request<Received> pending = comm.recvAsync(used, 0, 0);
            result.close();
            assertThrows(CommAbortedException.class, pending::await);
        });
    }

    @Test
    void fewBlocksAreKeptAndNoneAfterTheCommunicator() {
        Link.SHM.run(2, comm -> {
            List<Gathered> results = new ArrayList<>();
            for (int i = 0; i < 20; i++) {
                results.add(gather(comm, new int[1000 * i]));
            }
            List<MemorySegment.Scope> scopes = results.stream()
                    .map(result -> result.data().segment().scope())
                    .toList();
            results.forEach(Gathered::close);
            assertEquals(8, scopes.stream().filter(MemorySegment.Scope::isAlive).count());

            Gathered last = gather(comm, comm.rank());
            MemorySegment data = last.data().segment();
            comm.close();
            assertArrayEquals(new int[] {0, 1}, data.toArray(JAVA_INT));
            last.close();
            assertFalse(data.scope().isAlive() || scopes.stream().anyMatch(MemorySegment.Scope::isAlive));
        });
    }
}
