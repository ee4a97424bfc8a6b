package io.p2pcomm.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.nn.Parameter;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Some parameters' weights or gradients as one host buffer, for as long as a scope is open. That is the engine's own memory
 * where it gives it away. Of a tensor on a GPU or with gaps it gives a copy, which {@link #store} writes back.
 */
final class HostTensors {
    private record Copy(NDArray tensor, ByteBuffer bytes) {}

    private final NDManager scope;
    private final List<Copy> copies = new ArrayList<>();
    private final List<MemorySegment> parts = new ArrayList<>();
    private final CommBuffer buffer;

    private HostTensors(List<Parameter> parameters, UnaryOperator<NDArray> part, NDManager scope) {
        this.scope = scope;
        this.buffer = CommBuffer.concat(parameters.stream()
                .map(each -> view(part.apply(each.getArray()), typeOf(each)))
                .toList());
    }

    /** PyTorch lets a trained tensor be overwritten only through a view that tracks no gradient. */
    static HostTensors weights(List<Parameter> parameters, NDManager scope) {
        return new HostTensors(parameters, NDArray::stopGradient, scope);
    }

    static HostTensors gradients(List<Parameter> parameters, NDManager scope) {
        return new HostTensors(parameters, NDArray::getGradient, scope);
    }

    /** DJL does not say whether it has copied, but two copies that are both in use cannot be at one address. */
    private CommBuffer view(NDArray tensor, DataType type) {
        tensor.attach(scope);
        ByteBuffer bytes = tensor.toByteBuffer(true);
        if (!bytes.isDirect()
                || MemorySegment.ofBuffer(bytes).address()
                        != MemorySegment.ofBuffer(tensor.toByteBuffer(true)).address()) {
            copies.add(new Copy(tensor, bytes));
        }
        parts.add(MemorySegment.ofBuffer(bytes));
        return CommBuffer.of(bytes.order(ByteOrder.nativeOrder()), type);
    }

    CommBuffer buffer() {
        return buffer;
    }

    /** Returns the memory of one of the parameters. */
    MemorySegment part(int index) {
        return parts.get(index);
    }

    /** Makes sure that the engine has what was written to the buffer. */
    void store() {
        for (Copy copy : copies) {
            NDArray tensor = copy.tensor;
            tensor.set(
                    new NDIndex("..."),
                    scope.create(
                            copy.bytes.duplicate().order(ByteOrder.nativeOrder()),
                            tensor.getShape(),
                            tensor.getDataType()));
        }
    }

    static DataType typeOf(Parameter parameter) {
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
