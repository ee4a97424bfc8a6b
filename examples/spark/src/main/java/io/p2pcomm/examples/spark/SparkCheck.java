package io.p2pcomm.examples.spark;

import io.netty.util.Version;
import io.p2pcomm.LocalJob;
import io.p2pcomm.P2PComm;
import io.p2pcomm.examples.spark.SparkTraining.Row;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * Checks the example on a local-cluster of two executors, and throws on a miss. Its argument is a folder that holds the
 * logs of the driver and the executors.
 */
public final class SparkCheck {
    private static final int RANKS = 2;
    private static final String SPARKS_NETTY = "4.2.13.Final";

    private final BarrierJob job = new BarrierJob();
    private final JavaRDD<Row> rows;

    private SparkCheck(JavaSparkContext spark) {
        rows = SparkTraining.rows(spark, RANKS);
    }

    public static void main(String[] args) throws IOException {
        SparkCheck check;
        try (JavaSparkContext spark = SparkTraining.connect()) {
            check = new SparkCheck(spark);
            check.ranksAreProcessesOnSparksNetty();
            check.trains();
            check.stageFails("a task that throws", "planted failure|rank 1 aborted", SparkCheck::throwOnRankOne);
            check.trains();
            check.stageFails("an executor that dies", "ExecutorLostFailure|rank 1 died", SparkCheck::haltRankOne);
            check.trains();
            check.secretIsInNoCommandLine();
        }
        check.secretIsInNoFile(Path.of(args[0]));
    }

    private void ranksAreProcessesOnSparksNetty() {
        Set<Long> processes =
                Set.copyOf(job.run(rows, (_, _) -> ProcessHandle.current().pid()));
        require(
                processes.size() == RANKS
                        && !processes.contains(ProcessHandle.current().pid()),
                "the ranks ran in the processes " + processes);
        for (Set<String> versions : job.run(rows, (_, _) -> nettyVersions())) {
            require(versions.equals(Set.of(SPARKS_NETTY)), "an executor has Netty " + versions);
        }
        System.out.println("ranks run in " + RANKS + " executor processes, on Netty " + SPARKS_NETTY);
    }

    private static Set<String> nettyVersions() {
        return Version.identify(P2PComm.class.getClassLoader()).values().stream()
                .map(Version::artifactVersion)
                .collect(Collectors.toSet());
    }

    private void trains() {
        List<double[]> weights = job.run(rows, SparkTraining::train);
        require(weights.size() == RANKS && Arrays.equals(weights.get(0), weights.get(1)), "the ranks' weights differ");
        double accuracy = SparkTraining.accuracy(weights.getFirst());
        require(accuracy > 0.98, "the accuracy is only " + accuracy);
        LocalJob.run(1, LocalJob.Network.IN_MEMORY, comm -> {
            double[] alone = SparkTraining.train(
                    comm,
                    IntStream.range(0, SparkTraining.ROWS)
                            .mapToObj(Row::generate)
                            .iterator());
            for (int i = 0; i < alone.length; i++) {
                require(Math.abs(alone[i] - weights.getFirst()[i]) < 1e-9, "weight " + i + " is not one process's");
            }
        });
        System.out.printf("training reaches %.2f%%, with one process's weights on every rank%n", 100 * accuracy);
    }

    private void stageFails(String fault, String expectedCause, BarrierJob.Body<Row, Integer> body) {
        try {
            job.run(rows, body);
        } catch (Exception e) { // Scala throws the checked SparkException without declaring it.
            String message = String.valueOf(e.getMessage());
            require(message.matches("(?s).*barrier.*(" + expectedCause + ").*"), fault + " gave " + e);
            System.out.println(fault + " fails the stage");
            return;
        }
        throw new IllegalStateException(fault + " did not fail the stage");
    }

    private static Integer throwOnRankOne(P2PComm comm, Object rows) {
        comm.barrier();
        require(comm.rank() != 1, "planted failure");
        comm.barrier();
        return comm.rank();
    }

    private static Integer haltRankOne(P2PComm comm, Object rows) {
        comm.barrier();
        if (comm.rank() == 1) {
            Runtime.getRuntime().halt(1);
        }
        comm.barrier();
        return comm.rank();
    }

    private void secretIsInNoCommandLine() throws IOException {
        List<ProcessHandle> executors = ProcessHandle.current().children().toList();
        require(executors.size() >= RANKS, "found " + executors.size() + " executor processes");
        for (ProcessHandle executor : executors) {
            requireNoSecret(Path.of("/proc", Long.toString(executor.pid()), "cmdline"));
        }
    }

    private void secretIsInNoFile(Path folder) throws IOException {
        try (Stream<Path> tree = Files.walk(folder)) {
            List<Path> files = tree.filter(Files::isRegularFile).toList();
            require(files.stream().filter(file -> file.endsWith("stderr")).count() >= RANKS, "found no executor logs");
            for (Path file : files) {
                requireNoSecret(file);
            }
        }
        System.out.println("the secret is in no log and no command line");
    }

    private void requireNoSecret(Path file) throws IOException {
        require(
                !Files.readString(file, StandardCharsets.ISO_8859_1).contains(job.secret()),
                "the secret is in " + file);
    }

    private static void require(boolean condition, String miss) {
        if (!condition) {
            throw new IllegalStateException(miss);
        }
    }
}
