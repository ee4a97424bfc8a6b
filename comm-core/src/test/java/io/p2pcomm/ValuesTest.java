package io.p2pcomm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.p2pcomm.testing.Link;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ValuesTest {
    private static final Codec<String> TEXT = Codec.of(text -> text.getBytes(UTF_8), bytes -> new String(bytes, UTF_8));
    private static final List<String> WORDS = List.of("a", "", "c".repeat(300_000), "dé");

    @ParameterizedTest
    @EnumSource
    void objectsCombineInRankOrder(Link link) {
        link.run(4, comm -> {
            Values<String> strings = comm.values(TEXT);
            int rank = comm.rank();
            String mine = WORDS.get(rank);
            String all = String.join("", WORDS);
            String before = ">" + String.join("", WORDS.subList(0, rank));
            String initial = rank == 0 ? ">" : "ignored";
            Optional<String> atRoot = rank == 3 ? Optional.of(all) : Optional.empty();

            assertEquals(WORDS, strings.allgather(mine));
            assertEquals(WORDS.get(2), strings.broadcast(rank == 2 ? mine : null, 2));
            assertEquals(atRoot, strings.reduce(mine, String::concat, 3));
            assertEquals(all, strings.allreduce(mine, String::concat));
            assertEquals(before + mine, strings.prefixSum(mine, String::concat, initial));
            assertEquals(before, strings.exclusivePrefixSum(mine, String::concat, initial));

            Request<List<String>> gathered = strings.allgatherAsync(mine);
            Request<String> broadcast = strings.broadcastAsync(mine, 1);
            Request<Optional<String>> reduced = strings.reduceAsync(mine, String::concat, 3);
            Request<String> combined = strings.allreduceAsync(mine, String::concat);
            Request<String> inclusive = strings.prefixSumAsync(mine, String::concat, initial);
            assertEquals(
                    before,
                    strings.exclusivePrefixSumAsync(mine, String::concat, initial)
                            .await());
            assertEquals(before + mine, inclusive.await());
            assertEquals(all, combined.await());
            assertEquals(atRoot, reduced.await());
            assertEquals("", broadcast.await());
            assertEquals(WORDS, gathered.await());

            Request<Void> sent = strings.sendAsync(mine, (rank + 1) % 4, 9);
            assertEquals(WORDS.get((rank + 3) % 4), strings.recv((rank + 3) % 4, 9));
            sent.await();
            Request<String> received = strings.recvAsync((rank + 3) % 4, 9);
            strings.send(mine, (rank + 1) % 4, 9);
            assertEquals(WORDS.get((rank + 3) % 4), received.await());
        });
    }

    @Test
    void oneArrayMayStandForSeveralValues() {
        Link.MEMORY.run(3, comm -> {
            byte[] own = new byte[50_000];
            own[49_999] = (byte) comm.rank();
            List<byte[]> all = comm.values(Codec.<byte[]>of(bytes -> bytes, bytes -> bytes))
                    .alltoall(List.of(own, own, own));
            assertEquals(
                    List.of(0, 1, 2),
                    all.stream().map(bytes -> (int) bytes[49_999]).toList());
        });
    }

    @Test
    void numbersTakeOneLine() {
        Link.MEMORY.run(3, comm -> {
            long whole = comm.rank() + 1L;
            double half = whole / 2.0;
            assertArrayEquals(new long[] {1, 2, 3}, comm.allgather(whole));
            assertArrayEquals(new double[] {0.5, 1, 1.5}, comm.allgather(half));
            assertEquals(2, comm.broadcast(whole, 1));
            assertEquals(1.5, comm.broadcast(half, 2));
            assertEquals(comm.rank() == 1 ? 6 : whole, comm.reduce(whole, ReduceOp.PRODUCT, 1));
            assertEquals(comm.rank() == 0 ? 1 : half, comm.reduce(half, ReduceOp.AVG, 0));
            assertEquals(0, comm.allreduce(whole, ReduceOp.BIT_XOR));
            assertEquals(1.5, comm.allreduce(half, ReduceOp.MAX));
            assertEquals(new long[] {11, 13, 16}[comm.rank()], comm.prefixSum(whole, ReduceOp.SUM, 10));
            assertEquals(new long[] {10, 11, 13}[comm.rank()], comm.exclusivePrefixSum(whole, ReduceOp.SUM, 10));
            assertEquals(new double[] {2.5, 3.5, 5}[comm.rank()], comm.prefixSum(half, ReduceOp.SUM, 2));
            assertEquals(new double[] {2, 2.5, 3.5}[comm.rank()], comm.exclusivePrefixSum(half, ReduceOp.SUM, 2));
            comm.send(half, (comm.rank() + 1) % 3, 0);
            assertEquals((comm.rank() + 2) % 3 / 2.0 + 0.5, comm.recvDouble((comm.rank() + 2) % 3, 0));
        });
    }

    @Test
    void aValueIsNeverTakenForABuffer() {
        assertThrows(
                MismatchException.class,
                () -> Link.MEMORY.run(1, comm -> {
                    comm.values(TEXT).send("eight by", 0, 0);
                    comm.recv(CommBuffer.of(new byte[8]), 0, 0);
                }));
    }
}
