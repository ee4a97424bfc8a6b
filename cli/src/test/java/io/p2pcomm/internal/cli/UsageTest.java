package io.p2pcomm.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.cli.bench.Sweep;
import io.p2pcomm.internal.cli.bench.Workload;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import picocli.CommandLine;

/** What is settled before any rank starts, so in this JVM. */
@Isolated("it replaces System.err")
class UsageTest {
    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
            lunch; 'lunch'
            launch -cp . A; --nproc-per-node
            launch -n 2; PROGRAM
            launch -n 0 -cp . A; at least 1 rank
            launch -n 999999 -cp . A; 999999
            launch -n two -cp . A; 'two'
            launch -n 2 Missing.java; there is no file Missing.java
            launch -n 2 pom.xml; not a .java file
            launch -n 2 org.example.A; -cp
            launch -n 2 -J Xmx1g -cp . A; begins with a dash
            launch -n 2 --log-file pom.xml/{rank} -cp . A; cannot write the log file pom.xml/0
            launch -n 2 --log-dir pom.xml -cp . A; pom.xml
            launch -n 2 --nnodes 2 --node-rank 0 -cp . A; needs --master-addr
            launch -n 2 --nnodes 2 --master-addr 127.0.0.1 -cp . A; needs --node-rank
            launch -n 2 --nnodes 2 --node-rank 2 --master-addr 127.0.0.1 -cp . A; from 0 to 1
            launch -n 2 --master-addr 127.0.0.1:5 -cp . A; without a port
            launch -n 2 --master-port 70000 -cp . A; 65535
            launch -n 2 --grace soon -cp . A; 'soon'
            launch -n 2 --max-restarts -1 -cp . A; 0 or more
            doctor --nnodes 2 --node-rank 0; needs --master-addr
            bench allgather -n 2 --nnodes 2 --master-addr 127.0.0.1; needs --node-rank
            allgather --nnodes 2 --input a --output b; need -n
            allgather -n 2 --input a; --output
            allgather -n 2 --input a --output b --axis w=rows; is not N, GLOB=N or GLOB=same
            allgather -n 2 --input a --output b --axis w[=0; is not a glob
            allgather -n 2 --input a --output b --axis 0 --bytes; not both
            allgather -n 2 --self 127.0.0.1:1 --input a --output b; not both
            bench allgater -n 2; not one of allgather,
            bench allgather -n 2 -b 4X; not a size
            bench allgather -n 2 -b 2M -e 1M; is more than
            bench allgather -n 2 -f 1; at least 2
            bench allgather -n 2 -d complex; not one of int8
            bench reduce -n 2 --algorithm scatter_direct; not one of binomial_tree
            bench allreduce -n 2 -o avg -d int32; floating-point
            bench allgather -n 2 --device cuda --memory heap; host memory
            """)
    void badInputIsOneLine(String words, String cause) {
        PrintStream real = System.err;
        ByteArrayOutputStream captured = new ByteArrayOutputStream();
        System.setErr(new PrintStream(captured, true, UTF_8));
        try {
            assertNotEquals(0, Main.execute(words.split(" ", -1)));
        } finally {
            System.setErr(real);
        }
        List<String> lines = captured.toString(UTF_8).lines().toList();
        assertEquals(1, lines.size(), lines::toString);
        assertTrue(lines.getFirst().startsWith("p2pcomm: ") && lines.getFirst().contains(cause), lines::toString);
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
            --self 127.0.0.1:1; needs every rank's address
            --peers 127.0.0.1:1; needs --self
            --self 127.0.0.1:3 --peers 127.0.0.1:1,127.0.0.1:2; not in the peer list
            --self 127.0.0.1:1 --peers 127.0.0.1:1,127.0.0.1:1; repeat
            --self 127.0.0.1:1 --peers 127.0.0.1:1,127.0.0.1:70000; 70000
            --self 127.0.0.1:1 --peers-file missing.txt; missing.txt
            """)
    void aBadPeerListIsFoundBeforeTheRankStarts(String words, String cause) {
        PeerOptions peers = CommandLine.populateCommand(new PeerOptions(), words.split(" ", -1));
        String message =
                assertThrows(IllegalArgumentException.class, peers::assignment).getMessage();
        assertTrue(message.contains(cause), message);
    }

    @ParameterizedTest
    @ValueSource(strings = {"launch", "run", "allgather", "bench", "doctor", "completion"})
    void helpShowsExamples(String name) {
        String help = Main.commandLine().getSubcommands().get(name).getUsageMessage();
        assertTrue(help.substring(help.indexOf("Examples:")).contains("p2pcomm " + name), help);
        assertFalse(help.contains("%n") || help.contains("${"), help);
    }

    @Test
    void dashNCountsRanksUnlessTheyAreSettled() {
        BenchCommand ranks = bench("all_reduce -n 4 -b 1.5k -e 2MiB");
        assertEquals(4, ranks.prepare());
        assertEquals(new Sweep(1536, 2 << 20, 2, 0, 5), ranks.sweep());

        BenchCommand calls = bench("reduceScatter -n 20 --self 127.0.0.1:1 --peers 127.0.0.1:1");
        assertNull(calls.prepare());
        assertEquals(20, calls.sweep().iterations());
    }

    @Test
    void algorithmsAreNamedWithOrWithoutTheirOperation() {
        assertEquals(Algorithm.ALLGATHER_BRUCK, BenchValues.algorithm(Workload.ALLGATHERV, "bruck"));
        assertEquals(Algorithm.ALLREDUCE_RING, BenchValues.algorithm(Workload.ALLREDUCE, "allreduce-ring"));
    }

    private static BenchCommand bench(String words) {
        return CommandLine.populateCommand(new BenchCommand(), words.split(" ", -1));
    }
}
