package io.p2pcomm.internal.cli.bench;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class SweepTest {
    /** Four ranks and 48,000 bytes of float32. */
    @ParameterizedTest
    @CsvSource({
        "ALLGATHER, 3000, 0.75",
        "ALLGATHERV, 3000, 0.75",
        "ALLREDUCE, 12000, 1.5",
        "ALLTOALL, 3000, 0.75",
        "ALLTOALLV, 3000, 0.75",
        "BARRIER, 0, 1",
        "BROADCAST, 12000, 1",
        "EXCLUSIVE_PREFIX_SUM, 12000, 1",
        "FENCE, 3000, 0.75",
        "GATHER, 3000, 0.75",
        "PREFIX_SUM, 12000, 1",
        "REDUCE, 12000, 1",
        "REDUCE_SCATTER, 3000, 0.75",
        "SCATTER, 3000, 0.75",
        "SENDRECV, 12000, 1",
        "GATHERV, 3000, 0.75",
        "REDUCE_SCATTERV, 3000, 0.75",
        "SCATTERV, 3000, 0.75"
    })
    void everyOperationHasItsCountAndFactorAndNothingWrong(Workload workload, long count, double factor) {
        LocalJob.run(4, LocalJob.Network.IN_MEMORY, comm -> {
            for (MemoryKind memory : MemoryKind.values()) {
                Sweep.Result row =
                        row(comm, new Setup(workload, DataType.FLOAT32, Reduction.SUM, 2, memory, Device.CPU));
                assertEquals(count == 0 ? 0 : 48_000, row.bytes());
                assertEquals(count, row.count());
                assertEquals(factor, row.busFactor());
                assertEquals(0, row.wrong());
            }
        });
    }

    @ParameterizedTest
    @EnumSource
    void expectedResultsAreExactInEveryType(Reduction reduction) {
        LocalJob.run(7, LocalJob.Network.IN_MEMORY, comm -> {
            for (DataType type : DataType.values()) {
                if (reduction != Reduction.AVG || type.isFloatingPoint()) {
                    Setup setup = new Setup(Workload.ALLREDUCE, type, reduction, 0, MemoryKind.HEAP, Device.CPU);
                    assertEquals(0, row(comm, setup).wrong(), type::name);
                }
            }
        });
    }

    private static Sweep.Result row(P2PComm comm, Setup setup) {
        List<Sweep.Result> rows = new ArrayList<>();
        new Sweep(48_000, 48_000, 2, 1, 0).run(comm, setup, rows::add);
        assertEquals(1, rows.size());
        return rows.getFirst();
    }

    @Test
    void wrongElementsAreCounted() {
        int[] values = new int[300_000];
        Elements.fill(CommBuffer.of(values), i -> i % Elements.PERIOD);
        assertEquals(299_999 % Elements.PERIOD, values[299_999]);
        values[0] = -1;
        values[1] ^= 1 << 24;
        values[299_999]++;
        assertEquals(3, Elements.countWrong(CommBuffer.of(values), i -> i % Elements.PERIOD));
    }

    @Test
    void sizesAreWholeElementsAndNeverRepeat() {
        assertEquals(List.of(1L, 2L, 5L), new Sweep(8, 100, 2, 1, 0).counts(12));
        assertEquals(List.of(0L, 1L, 4L), new Sweep(0, 16, 4, 1, 0).counts(4));
        assertEquals(List.of(0L), new Sweep(0, 0, 2, 1, 0).counts(4));
    }

    @Test
    void ranksAreWrittenAsRanges() {
        assertEquals("ranks 0-2,5,7-8", PathReport.ranges(new TreeSet<>(List.of(0, 1, 2, 5, 7, 8))));
    }
}
