package io.p2pcomm.examples.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.nn.Parameter;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.P2PComm;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** Neighbouring parameters of one type, and the buffer in which their weights or gradients travel as one message. */
final class Bucket implements AutoCloseable {
    private final List<Parameter> parameters;
    private final CommBuffer buffer;
    private final NDIndex everything = new NDIndex("...");

    private Bucket(P2PComm comm, List<Parameter> parameters) {
        this.parameters = parameters;
        long count =
                parameters.stream().mapToLong(each -> each.getArray().size()).sum();
        this.buffer = comm.allocate(type(parameters.getFirst()), count, Device.CPU);
    }

    static List<Bucket> group(P2PComm comm, List<Parameter> parameters, long limitBytes) {
        List<List<Parameter>> groups = new ArrayList<>();
        long filledBytes = 0;
        for (Parameter parameter : parameters) {
            long bytes = parameter.getArray().size() * type(parameter).byteSize();
            if (groups.isEmpty()
                    || filledBytes + bytes > limitBytes
                    || type(groups.getLast().getFirst()) != type(parameter)) {
                groups.add(new ArrayList<>());
                filledBytes = 0;
            }
            groups.getLast().add(parameter);
            filledBytes += bytes;
        }
        return groups.stream().map(group -> new Bucket(comm, group)).toList();
    }

    CommBuffer buffer() {
        return buffer;
    }

    /** Fills the buffer. {@code view} gives a new handle on a part of a parameter, which {@code scope} then owns. */
    void pack(UnaryOperator<NDArray> view, NDManager scope) {
        long offset = 0;
        for (Parameter parameter : parameters) {
            NDArray tensor = view.apply(parameter.getArray());
            tensor.attach(scope);
            buffer.slice(offset, tensor.size()).segment().copyFrom(MemorySegment.ofBuffer(tensor.toByteBuffer(true)));
            offset += tensor.size();
        }
    }

    /** The engine does the writing, since toByteBuffer silently gives a copy of a GPU or non-contiguous tensor. */
    void unpack(UnaryOperator<NDArray> view, NDManager scope) {
        long offset = 0;
        for (Parameter parameter : parameters) {
            NDArray tensor = view.apply(parameter.getArray());
            tensor.attach(scope);
            ByteBuffer bytes =
                    buffer.slice(offset, tensor.size()).segment().asByteBuffer().order(ByteOrder.nativeOrder());
            tensor.set(everything, scope.create(bytes, tensor.getShape(), tensor.getDataType()));
            offset += tensor.size();
        }
    }

    @Override
    public void close() {
        buffer.close();
    }

    private static DataType type(Parameter parameter) {
        return switch (parameter.getArray().getDataType()) {
            case FLOAT16 -> DataType.FLOAT16;
            case BFLOAT16 -> DataType.BFLOAT16;
            case FLOAT32 -> DataType.FLOAT32;
            case FLOAT64 -> DataType.FLOAT64;
            case INT8 -> DataType.INT8;
            case UINT8, BOOLEAN -> DataType.UINT8;
            case INT32 -> DataType.INT32;
            case INT64 -> DataType.INT64;
            default ->
                throw new IllegalArgumentException("the parameter " + parameter.getName() + " is of type "
                        + parameter.getArray().getDataType() + ", which cannot be sent");
        };
    }
}
