package io.p2pcomm.djl;

import ai.djl.nn.Parameter;
import io.p2pcomm.DataType;
import java.util.ArrayList;
import java.util.List;

/** Neighbouring parameters of one type, which travel as one message. */
record Bucket(List<Parameter> parameters, DataType type, long count) {
    /** A parameter that is over the limit travels alone. */
    static List<Bucket> group(List<Parameter> parameters, long limitBytes) {
        List<Bucket> buckets = new ArrayList<>();
        int first = 0;
        long count = 0;
        for (int next = 1; next <= parameters.size(); next++) {
            DataType type = HostTensors.typeOf(parameters.get(first));
            count += parameters.get(next - 1).getArray().size();
            if (next == parameters.size()
                    || HostTensors.typeOf(parameters.get(next)) != type
                    || (count + parameters.get(next).getArray().size()) * type.byteSize() > limitBytes) {
                buckets.add(new Bucket(parameters.subList(first, next), type, count));
                first = next;
                count = 0;
            }
        }
        return buckets;
    }
}
