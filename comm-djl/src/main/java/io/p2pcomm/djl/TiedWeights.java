package io.p2pcomm.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.index.NDIndex;
import ai.djl.ndarray.types.DataType;
import ai.djl.nn.Parameter;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Finds parameters that are one tensor under several names, as DJL gives the tied weights of a TorchScript model. DJL shows
 * neither a tensor's identity nor its address on a GPU, so this writes to each and sees which others change.
 */
final class TiedWeights {
    private TiedWeights() {}

    /** Returns the first parameter of each tensor. They have to have gradients. */
    static List<Parameter> distinct(Replica replica, List<Parameter> parameters) {
        try (NDManager scope = replica.newScope()) {
            List<Parameter> distinct = firstOfEach(parameters, NDArray::getGradient, scope);
            List<Parameter> apart = firstOfEach(distinct, NDArray::stopGradient, scope);
            for (Parameter parameter : apart.size() < distinct.size() ? distinct : List.<Parameter>of()) {
                if (!apart.contains(parameter)) {
                    throw new IllegalArgumentException(
                            replica.nameOf(parameter) + " shares its memory with an earlier"
                                    + " parameter, but has a gradient of its own; tie them by using one parameter in both places");
                }
            }
            return distinct;
        }
    }

    /** Clears the first element of every tensor, and sets them one by one. One that is found set belongs to an earlier. */
    private static List<Parameter> firstOfEach(
            List<Parameter> parameters, UnaryOperator<NDArray> part, NDManager scope) {
        List<NDArray> cells = parameters.stream()
                .map(parameter -> firstElement(part.apply(parameter.getArray()), scope))
                .toList();
        List<NDArray> originals = cells.stream().map(NDArray::duplicate).toList();
        NDIndex all = new NDIndex("...");
        List<Parameter> firsts = new ArrayList<>();
        try {
            cells.forEach(cell -> cell.set(all, 0));
            for (int i = 0; i < cells.size(); i++) {
                if (cells.get(i).toType(DataType.FLOAT64, true).toDoubleArray()[0] == 0) {
                    firsts.add(parameters.get(i));
                    cells.get(i).set(all, 1);
                }
            }
        } finally {
            for (int i = 0; i < cells.size(); i++) {
                cells.get(i).set(all, originals.get(i));
            }
        }
        return firsts;
    }

    /** Returns a view. */
    private static NDArray firstElement(NDArray tensor, NDManager scope) {
        tensor.attach(scope);
        int axes = tensor.getShape().dimension();
        return axes == 0 ? tensor : tensor.get(new NDIndex(new long[axes]));
    }
}
