package io.p2pcomm.djl;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ai.djl.ndarray.NDManager;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.dataset.Record;
import ai.djl.util.Progress;
import io.p2pcomm.LocalJob;
import io.p2pcomm.MismatchException;
import io.p2pcomm.P2PComm;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(60)
class DistributedSamplerTest {
    private static final RandomAccessDataset DATA = dataOf(42);

    private static RandomAccessDataset dataOf(long examples) {
        return new RandomAccessDataset(new ArrayDataset.Builder().setSampling(1, false)) {
            @Override
            public Record get(NDManager manager, long index) {
                throw new UnsupportedOperationException();
            }

            @Override
            protected long availableSize() {
                return examples;
            }

            @Override
            public void prepare(Progress progress) {}
        };
    }

    /** Puts the ranks' shares of each batch together, in the last of so many passes. */
    private static List<List<Long>> batches(int ranks, int passes, Function<P2PComm, DistributedSampler> samplers) {
        Map<Integer, Iterator<List<Long>>> shares = new ConcurrentHashMap<>();
        LocalJob.run(ranks, LocalJob.Network.IN_MEMORY, comm -> {
            DistributedSampler sampler = samplers.apply(comm);
            IntStream.range(0, passes).forEach(_ -> shares.put(comm.rank(), sampler.sample(DATA)));
        });
        List<List<Long>> batches = new ArrayList<>();
        while (shares.get(0).hasNext()) {
            batches.add(IntStream.range(0, ranks)
                    .mapToObj(shares::get)
                    .filter(Iterator::hasNext)
                    .flatMap(share -> share.next().stream())
                    .toList());
        }
        return batches;
    }

    @ParameterizedTest
    @CsvSource({"3, 10", "4, 8", "5, 3"})
    void theBatchesAreThoseOfOneRankAndHoldEveryExampleOnce(int ranks, int batchSize) {
        List<List<Long>> batches = batches(ranks, 1, comm -> DistributedSampler.shuffled(comm, batchSize, 7));
        assertEquals(batches(1, 1, comm -> DistributedSampler.shuffled(comm, batchSize, 7)), batches);
        List<Long> all = LongStream.range(0, 42).boxed().toList();
        assertEquals(all, batches.stream().flatMap(List::stream).sorted().toList());
        assertEquals(
                all,
                batches(ranks, 2, comm -> DistributedSampler.inOrder(comm, batchSize)).stream()
                        .flatMap(List::stream)
                        .toList());
    }

    @Test
    void eachEpochHasItsOwnOrderInWhichAnotherNumberOfRanksCanResume() {
        List<List<Long>> second = batches(2, 2, comm -> DistributedSampler.shuffled(comm, 10, 7));
        assertNotEquals(batches(2, 1, comm -> DistributedSampler.shuffled(comm, 10, 7)), second);
        assertNotEquals(batches(2, 1, comm -> DistributedSampler.shuffled(comm, 10, 8)), second);
        assertEquals(
                second.subList(2, 5),
                batches(3, 1, comm -> DistributedSampler.shuffled(comm, 10, 7).resumeAt(1, 20)));
    }

    @Test
    void aShortBatchLeavesNoRankASingleExample() {
        for (int last = 2; last < 8; last++) {
            RandomAccessDataset data = dataOf(8 + last);
            LocalJob.run(4, LocalJob.Network.IN_MEMORY, comm -> {
                DistributedSampler sampler = DistributedSampler.inOrder(comm, 8);
                sampler.sample(data)
                        .forEachRemaining(share -> assertTrue(
                                share.size() >= 2 && share.size() <= sampler.getBatchSize(), share::toString));
            });
        }
    }

    @Test
    void dropLastLeavesOutOnlyAShortBatch() {
        List<List<Long>> all = batches(3, 1, comm -> DistributedSampler.shuffled(comm, 10, 7));
        assertEquals(
                all.subList(0, 4),
                batches(3, 1, comm -> DistributedSampler.shuffled(comm, 10, 7).dropLast()));
        assertEquals(
                6,
                batches(3, 1, comm -> DistributedSampler.inOrder(comm, 7).dropLast())
                        .size());
        assertThrows(
                IllegalArgumentException.class,
                () -> batches(2, 1, comm -> DistributedSampler.inOrder(comm, 43).dropLast()));
    }

    @Test
    void ranksThatWouldDealFromDifferentOrdersAreRefused() {
        LocalJob.run(2, LocalJob.Network.IN_MEMORY, comm -> {
            int rank = comm.rank();
            Map<String, Runnable> passes = new TreeMap<>(Map.of(
                    "43 examples", () -> DistributedSampler.shuffled(comm, 8, 0).sample(dataOf(42 + rank)),
                    "batch size of 9",
                            () -> DistributedSampler.shuffled(comm, 8 + rank, 0).sample(DATA),
                    "the seed 1",
                            () -> DistributedSampler.shuffled(comm, 8, rank).sample(DATA)));
            passes.forEach((words, pass) -> {
                String said = assertThrows(MismatchException.class, pass::run).getMessage();
                assertTrue(said.contains(words), said);
            });
        });
    }
}
