package io.p2pcomm.examples.spark;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * Trains a logistic regression in one barrier stage, with an allreduce for each step in place of a trip to the driver.
 * Its argument is the number of ranks, for which the cluster needs as many free slots.
 */
public final class SparkTraining {
    static final int FEATURES = 32;
    static final int ROWS = 10_000;
    private static final int STEPS = 200;
    private static final double LEARNING_RATE = 2;

    private SparkTraining() {}

    @SuppressWarnings("ArrayRecordComponent") // Rows are never compared.
    record Row(double[] features, int label) implements Serializable {
        /** Makes up a row, whose label is the side of a fixed plane that it lies on. */
        static Row generate(long seed) {
            SplittableRandom random = new SplittableRandom(seed);
            double[] features = random.doubles(FEATURES, -1, 1).toArray();
            double[] plane = IntStream.range(0, FEATURES).mapToDouble(Math::cos).toArray();
            return new Row(features, dot(features, plane) > 0 ? 1 : 0);
        }
    }

    public static void main(String[] args) {
        int ranks = args.length > 0 ? Integer.parseInt(args[0]) : 2;
        try (JavaSparkContext spark = connect()) {
            List<double[]> weights = new BarrierJob().run(rows(spark, ranks), SparkTraining::train);
            System.out.printf("%d ranks reach %.2f%% on new rows%n", ranks, 100 * accuracy(weights.getFirst()));
        }
    }

    static JavaSparkContext connect() {
        // This is the deadline of the rendezvous, and Spark's default is a year.
        return new JavaSparkContext(
                new SparkConf().setAppName("P2PComm training").setIfMissing("spark.barrier.sync.timeout", "300s"));
    }

    static JavaRDD<Row> rows(JavaSparkContext spark, int partitions) {
        return spark.parallelize(IntStream.range(0, ROWS).boxed().toList(), partitions)
                .map(seed -> Row.generate(seed));
    }

    static double[] train(P2PComm comm, Iterator<Row> partition) {
        List<Row> rows = new ArrayList<>();
        partition.forEachRemaining(rows::add);
        long total = comm.allreduce((long) rows.size(), ReduceOp.SUM);
        double[] weights = new double[FEATURES];
        for (int step = 0; step < STEPS; step++) {
            double[] gradient = gradientSum(weights, rows);
            comm.allreduce(CommBuffer.of(gradient), CommBuffer.of(gradient), ReduceOp.SUM);
            for (int i = 0; i < FEATURES; i++) {
                weights[i] -= LEARNING_RATE * gradient[i] / (double) total;
            }
        }
        return weights;
    }

    static double accuracy(double[] weights) {
        return IntStream.range(ROWS, 2 * ROWS)
                .mapToObj(Row::generate)
                .mapToInt(row -> (dot(row.features(), weights) > 0) == (row.label() == 1) ? 1 : 0)
                .average()
                .orElseThrow();
    }

    private static double[] gradientSum(double[] weights, List<Row> rows) {
        double[] sum = new double[FEATURES];
        for (Row row : rows) {
            double error = 1 / (1 + Math.exp(-dot(row.features(), weights))) - row.label();
            for (int i = 0; i < FEATURES; i++) {
                sum[i] += error * row.features()[i];
            }
        }
        return sum;
    }

    private static double dot(double[] a, double[] b) {
        double sum = 0;
        for (int i = 0; i < a.length; i++) {
            sum += a[i] * b[i];
        }
        return sum;
    }
}
