package io.p2pcomm.examples.spark;

import io.p2pcomm.CommOptions;
import io.p2pcomm.P2PComm;
import io.p2pcomm.Rendezvous;
import java.io.Serializable;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.BarrierTaskContext;
import org.apache.spark.api.java.JavaRDD;
import scala.Function1;
import scala.jdk.javaapi.CollectionConverters;
import scala.reflect.ClassTag;

/**
 * Runs the partitions of an RDD as the ranks of a job, in a barrier stage. Make it on the driver.
 *
 * <p>The secret travels inside the serialised task. Spark would show a setting or an executor's variable in its UI, its
 * event log or a command line.
 */
public final class BarrierJob {
    /** The work of one rank, whose number is its partition's. */
    @FunctionalInterface
    public interface Body<T, R> extends Serializable {
        R run(P2PComm comm, Iterator<T> rows) throws Exception;
    }

    private final String secret;

    public BarrierJob() {
        byte[] random = new byte[32];
        new SecureRandom().nextBytes(random);
        secret = HexFormat.of().formatHex(random);
    }

    /** Returns each rank's result, in rank order. If a rank fails, the stage does, and Spark throws. */
    public <T, R> List<R> run(JavaRDD<T> data, Body<T, R> body) {
        ClassTag<R> anyObject = ClassTag.apply(Object.class);
        return data.rdd()
                .barrier()
                .mapPartitions(new Task<>(secret, body), false, anyObject)
                .toJavaRDD()
                .collect();
    }

    String secret() {
        return secret;
    }

    /** Not a record, whose toString would show the secret. */
    private static final class Task<T, R>
            implements Function1<scala.collection.Iterator<T>, scala.collection.Iterator<R>>, Serializable {
        private static final long serialVersionUID = 1;

        private final String secret;
        private final Body<T, R> body;

        Task(String secret, Body<T, R> body) {
            this.secret = secret;
            this.body = body;
        }

        @Override
        public scala.collection.Iterator<R> apply(scala.collection.Iterator<T> rows) {
            BarrierTaskContext task = BarrierTaskContext.get();
            Rendezvous rendezvous = Rendezvous.using(address -> List.of(task.allGather(address)));
            CommOptions options = CommOptions.builder().secret(secret).build();
            try (P2PComm comm = P2PComm.join(rendezvous, task.partitionId(), task.numPartitions(), options)) {
                return scala.collection.Iterator.single(runOrAbort(comm, CollectionConverters.asJava(rows)));
            }
        }

        private R runOrAbort(P2PComm comm, Iterator<T> rows) {
            try {
                return body.run(comm, rows);
            } catch (Exception e) {
                // Closing alone would wait for the operations that the body left in flight.
                comm.abort();
                throw new IllegalStateException("rank " + comm.rank() + " failed: " + e, e);
            }
        }
    }
}
