package io.p2pcomm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.testing.Jvms;
import io.p2pcomm.testing.Namespaces;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Counts the bytes that leave a network namespace, with three ranks in each of two, by the kernel's own counter. */
class HierarchyTest {
    private static final int SHARE_BYTES = 4 << 20;
    private static final int RANKS = 6;
    private static final List<String> PEERS = IntStream.range(0, RANKS)
            .mapToObj(rank -> "192.0.2." + (1 + rank % 2) + ":" + (7000 + rank))
            .toList();

    @Test
    void aShareCrossesToTheOtherHostOnce() throws Exception {
        List<Process> hosts = new ArrayList<>();
        try (Namespaces namespaces = Namespaces.createOrSkip()) {
            for (int host = 0; host < 2; host++) {
                List<String> java = Jvms.core().command();
                java.addAll(List.of(HierarchyTest.class.getName(), Integer.toString(host)));
                hosts.add(new ProcessBuilder(namespaces
                                .addHost("192.0.2." + (1 + host) + "/24")
                                .command(java))
                        .redirectErrorStream(true)
                        .start());
            }
            for (Process host : hosts) {
                String output = String.join("\n", host.inputReader().readAllLines());
                assertEquals(0, host.waitFor(), output);
                double[] shares = Arrays.stream(output.split(" ", -1))
                        .mapToDouble(Double::parseDouble)
                        .toArray();
                // Sent rank to rank, allgather would take 9 shares and allreduce 3. The rest is TCP's own.
                assertTrue(shares[0] >= 3 && shares[0] < 3.5, "allgather sent " + shares[0] + " shares");
                assertTrue(shares[1] >= 1 && shares[1] < 1.4, "allreduce sent " + shares[1] + " buffers");
            }
        } finally {
            hosts.forEach(Process::destroyForcibly);
        }
    }

    /** One host's ranks, as threads. Prints what the host sent in each collective, in shares. */
    public static void main(String[] arguments) throws Exception {
        try (ExecutorService threads = Executors.newCachedThreadPool()) {
            List<Future<String>> ranks = new ArrayList<>();
            for (int rank = Integer.parseInt(arguments[0]); rank < RANKS; rank += 2) {
                String self = PEERS.get(rank);
                ranks.add(threads.submit(() -> runRank(self)));
            }
            for (Future<String> rank : ranks) {
                rank.get();
            }
            System.out.print(ranks.getFirst().get());
        }
    }

    private static String runRank(String self) throws IOException {
        try (P2PComm comm = new P2PComm(
                self,
                PEERS,
                CommOptions.builder().secret("the secret of this test").build())) {
            comm.init();
            int[] mine = new int[SHARE_BYTES / 4];
            int[] all = new int[RANKS * mine.length];
            Arrays.fill(mine, comm.rank());
            double atFirst = sharesSent(comm);
            comm.allgather(CommBuffer.of(mine), CommBuffer.of(all));
            double afterAllgather = sharesSent(comm);
            comm.allreduce(CommBuffer.of(mine), CommBuffer.of(mine), ReduceOp.SUM);
            double afterAllreduce = sharesSent(comm);
            assertTrue(IntStream.range(0, all.length).allMatch(i -> all[i] == i / mine.length));
            assertTrue(Arrays.stream(mine).allMatch(sum -> sum == 15));
            // Hosts of three ranks and of one, so that the hosts' partial sums differ in weight.
            try (P2PComm uneven = comm.split(comm.rank() == 3 || comm.rank() == 5 ? 1 : 0, 0)) {
                for (int count : new int[] {1, 1 << 18}) {
                    float[] values = new float[count];
                    Arrays.fill(values, 2 * uneven.rank() + 1);
                    uneven.allreduce(CommBuffer.of(values), CommBuffer.of(values), ReduceOp.AVG);
                    assertTrue(IntStream.range(0, count).allMatch(i -> values[i] == uneven.worldSize()));
                }
            }
            return (afterAllgather - atFirst) + " " + (afterAllreduce - afterAllgather);
        }
    }

    private static double sharesSent(P2PComm comm) throws IOException {
        comm.barrier();
        String counters = Files.readAllLines(Path.of("/proc/self/net/dev")).stream()
                .filter(line -> line.strip().startsWith("eth0:"))
                .findFirst()
                .orElseThrow();
        comm.barrier();
        return Double.parseDouble(counters.split(":", -1)[1].strip().split(" +", -1)[8]) / SHARE_BYTES;
    }
}
