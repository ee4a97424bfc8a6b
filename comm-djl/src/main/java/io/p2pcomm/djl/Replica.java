package io.p2pcomm.djl;

import static java.util.Objects.requireNonNull;

import ai.djl.Device;
import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.nn.Parameter;
import ai.djl.training.Trainer;
import ai.djl.training.evaluator.Evaluator;
import io.p2pcomm.CommBuffer;
import io.p2pcomm.P2PComm;
import java.util.BitSet;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.zip.CRC32C;

/** One rank's copy of the model, and how far its training has come. */
final class Replica {
    private static final String TESTED_ENGINE = "PyTorch";

    final Trainer trainer;
    final List<Evaluator> evaluators;
    final LossReduction loss;
    final TensorMemory tensorMemory;

    /** In the block's order, which is the same in every process. One that blocks share is there once. */
    final List<Parameter> parameters;

    Progress progress;

    private final Map<Parameter, String> names = new LinkedHashMap<>();

    /** The last answer of {@link #distinctTrained}, and the trained parameters that it is for. */
    private List<Parameter> distinct = List.of();

    private BitSet examined = new BitSet();

    /** Refuses a trainer that cannot be a replica. */
    Replica(Trainer trainer) {
        String engine = trainer.getManager().getEngine().getEngineName();
        if (!engine.equals(TESTED_ENGINE)) {
            throw new IllegalArgumentException("the model is on DJL's " + engine
                    + " engine, whose handling of gradients"
                    + " comm-djl is not tested with; make it with Model.newInstance(name, device, \"" + TESTED_ENGINE
                    + "\")");
        }
        Device device = trainer.getModel().getNDManager().getDevice();
        if (!List.of(trainer.getDevices()).equals(List.of(device))) {
            throw new IllegalArgumentException("a rank trains on its model's device alone, " + device + ", not on "
                    + List.of(trainer.getDevices()));
        }
        this.trainer = trainer;
        this.evaluators = List.copyOf(trainer.getEvaluators());
        this.loss = new LossReduction(trainer);
        this.tensorMemory = new TensorMemory(trainer.getModel().getNDManager());
        this.progress = new Progress(Figures.none(evaluators));
        trainer.getModel().getBlock().getParameters().forEach(named -> {
            if (named.getValue().getArray().size() > 0) {
                names.putIfAbsent(named.getValue(), named.getKey());
            }
        });
        this.parameters = List.copyOf(names.keySet());
        parameters.forEach(HostTensors::typeOf);
        if (distinctTrained().isEmpty()) {
            throw new IllegalArgumentException("the model has no parameter to train");
        }
    }

    NDManager newScope() {
        return trainer.getManager().newSubManager();
    }

    Device device() {
        return trainer.getDevices()[0];
    }

    String nameOf(Parameter parameter) {
        return requireNonNull(names.get(parameter));
    }

    /** What ranks and checkpoints compare of a parameter. */
    String describe(Parameter parameter) {
        return nameOf(parameter) + " " + parameter.getArray().getShape() + " " + HostTensors.typeOf(parameter);
    }

    /** Returns the indexes of the parameters that are not frozen now. */
    BitSet trained() {
        return indexesOf(Parameter::requiresGradient);
    }

    /** Returns the parameters that are not frozen now, with one of each set of tied ones. All of them have a gradient. */
    List<Parameter> distinctTrained() {
        BitSet trained = trained();
        if (!trained.equals(examined)) {
            createGradients(at(trained));
            distinct = TiedWeights.distinct(this, at(trained));
            examined = trained;
        }
        return distinct;
    }

    /**
     * Until a backward pass has reached a parameter, its gradient is a temporary array of zeros. A rank whose batch skips that
     * parameter would write the sum there, lose it, and drift away from the others.
     */
    private void createGradients(List<Parameter> trained) {
        EngineTurn.collecting(this, collector -> {
            for (Parameter parameter : trained) {
                try (NDManager scope = newScope()) {
                    NDArray zeros = parameter.getArray().mul(0);
                    zeros.attach(scope);
                    collector.backward(zeros);
                }
            }
        });
    }

    /** Freezes all parameters but these. */
    void train(BitSet indexes) {
        for (int i = 0; i < parameters.size(); i++) {
            if (parameters.get(i).requiresGradient() != indexes.get(i)) {
                parameters.get(i).freeze(!indexes.get(i));
            }
        }
    }

    BitSet indexesOf(Predicate<Parameter> test) {
        BitSet indexes = new BitSet();
        for (int i = 0; i < parameters.size(); i++) {
            indexes.set(i, test.test(parameters.get(i)));
        }
        return indexes;
    }

    List<Parameter> at(BitSet indexes) {
        return indexes.stream().mapToObj(parameters::get).toList();
    }

    /** Gives each parameter's weights to an action that may change them. */
    void forEachWeights(Collection<Parameter> some, Consumer<CommBuffer> action) {
        for (Parameter parameter : some) {
            try (NDManager scope = newScope()) {
                HostTensors weights = HostTensors.weights(List.of(parameter), scope);
                action.accept(weights.buffer());
                weights.store();
            }
        }
    }

    /** A collective. */
    void requireSameFrozen(P2PComm comm) {
        Agreement.requireSame(
                comm,
                parameters.stream()
                        .map(each -> nameOf(each) + (each.requiresGradient() ? " unfrozen" : " frozen"))
                        .toList(),
                "freeze and unfreeze on all ranks, before the same step");
    }

    /** A collective. */
    void requireSameWeights(P2PComm comm) {
        if (comm.worldSize() > 1) {
            Agreement.requireSame(
                    comm,
                    parameters.stream()
                            .map(each -> "the checksum %08x for %s".formatted(checksum(each), nameOf(each)))
                            .toList(),
                    "the weights differ after step " + progress.steps + ", so something has changed them on some"
                            + " ranks only. Make such a change on all ranks, and load the last checkpoint");
        }
    }

    private long checksum(Parameter parameter) {
        try (NDManager scope = newScope()) {
            CRC32C checksum = new CRC32C();
            checksum.update(
                    HostTensors.weights(List.of(parameter), scope).part(0).asByteBuffer());
            return checksum.getValue();
        }
    }
}
