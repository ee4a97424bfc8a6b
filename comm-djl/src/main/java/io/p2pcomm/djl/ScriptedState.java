package io.p2pcomm.djl;

import ai.djl.nn.Block;
import ai.djl.nn.SymbolBlock;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;

/**
 * Watches a model's TorchScript modules for state that training changes and DJL does not show, such as the buffers of batch
 * normalisation. That could be neither averaged nor saved. It shows only in the bytes that a module is saved as.
 *
 * <p>DJL loads a module in evaluation mode, and puts it in training mode only when training follows an evaluation. A rank that
 * has missed the job's evaluations therefore makes one of its own, or it would train without dropout.
 */
final class ScriptedState {
    private final List<Block> modules;

    private boolean unchecked = true;
    private boolean evaluates;

    ScriptedState(Block model) {
        this.modules = modulesIn(model).toList();
    }

    private static Stream<Block> modulesIn(Block block) {
        return block instanceof SymbolBlock
                ? Stream.of(block)
                : block.getChildren().values().stream().flatMap(ScriptedState::modulesIn);
    }

    void checkAgain() {
        unchecked = true;
    }

    /** Takes note that the job has made an evaluation, or will. */
    void expectTrainingMode() {
        evaluates = true;
        unchecked = true;
    }

    /** Returns whether a forward pass of training changes a module. The first one sets the mode, and is not counted. */
    boolean isChangedBy(Runnable evaluation, Runnable forward, Progress progress) {
        if (!unchecked || modules.isEmpty()) {
            return false;
        }
        if (evaluates
                || progress.closed.stream().anyMatch(epoch -> epoch.validation().examples() > 0)) {
            evaluation.run();
        }
        forward.run();
        long before = checksum();
        forward.run();
        unchecked = checksum() != before;
        return unchecked;
    }

    private long checksum() {
        CRC32C checksum = new CRC32C();
        try (DataOutputStream out =
                new DataOutputStream(new CheckedOutputStream(OutputStream.nullOutputStream(), checksum))) {
            for (Block module : modules) {
                module.saveParameters(out);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return checksum.getValue();
    }
}
