package io.p2pcomm.djl;

import ai.djl.ndarray.NDManager;
import ai.djl.nn.Parameter;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import io.p2pcomm.ReduceOp;
import java.util.Arrays;
import java.util.List;

/** Batch normalisation's running means and variances, which each rank's forward passes move by its own examples. */
final class Statistics {
    private final Replica replica;
    private final List<Parameter> parameters;

    Statistics(Replica replica) {
        this.replica = replica;
        this.parameters = replica.parameters.stream()
                .filter(each ->
                        each.getType() == Parameter.Type.RUNNING_MEAN || each.getType() == Parameter.Type.RUNNING_VAR)
                .toList();
    }

    boolean exist() {
        return !parameters.isEmpty();
    }

    double[] read() {
        double[] values = new double
                [Math.toIntExact(parameters.stream()
                        .mapToLong(each -> each.getArray().size())
                        .sum())];
        transfer(values, false);
        return values;
    }

    void write(double[] values) {
        transfer(values, true);
    }

    /** A collective. {@code share} is this rank's part of the examples. */
    void average(P2PComm comm, double share) {
        if (exist() && comm.worldSize() > 1) {
            double[] values = read();
            Arrays.setAll(values, i -> values[i] * share);
            comm.allreduce(CommBuffer.of(values), CommBuffer.of(values), ReduceOp.SUM);
            write(values);
        }
    }

    private void transfer(double[] values, boolean toModel) {
        try (NDManager scope = replica.newScope()) {
            long start = 0;
            for (Parameter parameter : parameters) {
                HostTensors tensor = HostTensors.weights(List.of(parameter), scope);
                CommBuffer part =
                        CommBuffer.of(values).slice(start, tensor.buffer().count());
                if (toModel) {
                    part.convertTo(tensor.buffer());
                    tensor.store();
                } else {
                    tensor.buffer().convertTo(part);
                }
                start += part.count();
            }
        }
    }
}
