package io.p2pcomm.djl;

import ai.djl.ndarray.NDManager;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import java.util.ArrayList;
import java.util.List;

/** Sums the ranks' gradients where they are. Each bucket is on its way while the next is fetched and converted. */
final class GradientExchange implements AutoCloseable {
    private final P2PComm comm;
    private final List<Bucket> buckets;
    private final Shard shard;

    /** For each bucket, if gradients travel as bfloat16. */
    private final List<CommBuffer> narrow = new ArrayList<>();

    GradientExchange(P2PComm comm, List<Bucket> buckets, Shard shard, boolean bfloat16) {
        this.comm = comm;
        this.buckets = buckets;
        this.shard = shard;
        if (bfloat16 && comm.worldSize() > 1) {
            buckets.forEach(bucket -> narrow.add(comm.allocate(DataType.BFLOAT16, bucket.count(), Device.CPU)));
        }
    }

    /** Returns each bucket's gradients, of which this rank's shard holds the sums. */
    List<HostTensors> sum(NDManager scope) {
        List<HostTensors> gradients = new ArrayList<>();
        InFlight.during(comm, started -> {
            for (int i = 0; i < buckets.size(); i++) {
                gradients.add(HostTensors.gradients(buckets.get(i).parameters(), scope));
                started.add(start(i, gradients.get(i).buffer()));
                InFlight.awaitLastUnlessOverlapping(comm, started);
            }
            for (int i = 0; i < narrow.size(); i++) {
                started.get(i).await();
                shard.of(buckets.get(i), narrow.get(i))
                        .convertTo(shard.of(buckets.get(i), gradients.get(i).buffer()));
            }
        });
        return gradients;
    }

    private Request<?> start(int index, CommBuffer gradients) {
        Bucket bucket = buckets.get(index);
        CommBuffer sent = narrow.isEmpty() ? gradients : narrow.get(index);
        if (!narrow.isEmpty()) {
            gradients.convertTo(sent);
        }
        return shard.parts() == 1
                ? comm.allreduceAsync(sent, sent, ReduceOp.SUM)
                : comm.reduceScattervAsync(sent, shard.of(bucket, sent), shard.allCounts(bucket), ReduceOp.SUM);
    }

    @Override
    public void close() {
        narrow.forEach(CommBuffer::close);
    }
}
