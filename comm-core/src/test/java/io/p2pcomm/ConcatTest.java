package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What is particular to concatenations; the contract suites have them in every operation. */
class ConcatTest {
    @Test
    void partsMustBeAlikeOpenAndApart() {
        CommBuffer floats = CommBuffer.of(new float[8]);
        CommBuffer readOnly = CommBuffer.of(floats.segment().asReadOnly(), DataType.FLOAT32);
        CommBuffer closed = CommBuffer.of(new float[1]);
        closed.close();
        for (List<CommBuffer> parts : List.of(
                List.<CommBuffer>of(),
                List.of(floats, CommBuffer.of(new int[1])),
                List.of(floats, closed),
                List.of(floats.slice(4, 4), floats.slice(0, 5)),
                List.of(readOnly, floats.slice(7, 1)),
                List.of(floats.slice(7, 1), readOnly))) {
            assertThrows(IllegalArgumentException.class, () -> CommBuffer.concat(parts), parts.toString());
        }
        assertThrows(IllegalStateException.class, CommBuffer.concat(List.of(floats))::segment);
    }

    @Test
    void slicesAndConcatenationsOfConcatenationsKeepTheOrder() {
        CommBuffer numbers = CommBuffer.of(new int[] {0, 1, 2, 3, 4, 5});
        CommBuffer swapped = CommBuffer.concat(List.of(numbers.slice(3, 3), numbers.slice(0, 3)));
        int[] read = new int[4];
        CommBuffer.concat(List.of(swapped.slice(2, 3), swapped.slice(0, 1))).copyTo(CommBuffer.of(read));
        assertArrayEquals(new int[] {5, 0, 1, 3}, read);
    }

    @Test
    void theSamePartsAreInPlaceAndAnyOtherOverlapIsRefused() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            int[] first = {1, 2};
            CommBuffer a = CommBuffer.of(first);
            CommBuffer b = CommBuffer.of(new int[] {3, 4});
            CommBuffer both = CommBuffer.concat(List.of(a, b));
            assertThrows(
                    IllegalArgumentException.class,
                    () -> comm.allreduce(both, CommBuffer.concat(List.of(b, a)), ReduceOp.SUM));
            comm.allreduce(both, CommBuffer.concat(List.of(a, b)), ReduceOp.SUM);
            comm.allgather(comm.rank() == 0 ? a : b, both);
            assertArrayEquals(new int[] {2, 4}, first);
            CommBuffer frozen =
                    CommBuffer.concat(List.of(a, CommBuffer.of(b.segment().asReadOnly(), DataType.INT32)));
            assertThrows(IllegalArgumentException.class, () -> comm.allreduce(frozen, frozen, ReduceOp.SUM));
        });
    }

    @Test
    void aSliceNeedsOnlyThePartsThatItCovers() {
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, comm -> {
            CommBuffer outside = comm.allocate(DataType.INT32, 4, Device.CPU);
            int[] inside = new int[3];
            CommBuffer both = CommBuffer.concat(List.of(outside, CommBuffer.of(inside)));
            Request<?> request = comm.recvAsync(both.slice(5, 1), 0, 0);
            outside.close();
            comm.send(both.slice(4, 1).slice(0, 1), 0, 1);
            comm.send(CommBuffer.of(new int[] {7}), 0, 0);
            request.await();
            assertArrayEquals(new int[] {0, 7, 0}, inside);
            assertThrows(IllegalArgumentException.class, () -> both.slice(3, 2));
        });
    }

    @Test
    void overlapsAreFoundExactlyWhateverThePartsAre() {
        Random random = new Random(21);
        List<MemorySegment> spaces = List.of(
                MemorySegment.ofArray(new byte[40]),
                MemorySegment.ofArray(new byte[40]),
                Arena.ofAuto().allocate(40));
        for (int round = 0; round < 5000; round++) {
            List<Memory> memories = new ArrayList<>();
            List<List<Integer>> bytes = new ArrayList<>();
            while (memories.size() < 2) {
                List<CommBuffer> parts = new ArrayList<>();
                List<Integer> own = new ArrayList<>();
                for (int left = random.nextInt(1, 5); left > 0; left--) {
                    int space = random.nextInt(3);
                    int at = random.nextInt(30);
                    MemorySegment run = spaces.get(space).asSlice(at, random.nextInt(10));
                    parts.add(CommBuffer.of(random.nextBoolean() ? run : run.asReadOnly(), DataType.INT8));
                    IntStream.range(0, (int) run.byteSize()).forEach(i -> own.add(40 * space + at + i));
                }
                if (Set.copyOf(own).size() < own.size()) {
                    assertThrows(IllegalArgumentException.class, () -> CommBuffer.concat(parts));
                    continue;
                }
                int from = random.nextInt(own.size() / 2 + 1);
                int to = random.nextInt(from, own.size() + 1);
                CommBuffer whole = parts.size() == 1 ? parts.getFirst() : CommBuffer.concat(parts);
                memories.add(((Buffer) whole.slice(from, to - from)).memory());
                bytes.add(own.subList(from, to));
            }
            assertEquals(
                    !Collections.disjoint(bytes.get(0), bytes.get(1)),
                    memories.get(0).overlaps(memories.get(1)),
                    bytes::toString);
        }
    }

    @Test
    void closingAPartEndsTheCallThatUsesIt() {
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, comm -> {
            CommBuffer part = comm.allocate(DataType.INT32, 4, Device.CPU);
            CommBuffer both = CommBuffer.concat(List.of(CommBuffer.of(new int[1]), part));
            Request<?> request = comm.recvAsync(both, 0, 0);
            part.close();
            assertThrows(CommAbortedException.class, request::await);
            assertThrows(IllegalArgumentException.class, () -> comm.send(both, 0, 0));
        });
    }
}
