package io.p2pcomm.djl;

import ai.djl.training.evaluator.Evaluator;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;

/**
 * All of a job's state but the weights and the rule's numbers, as a checkpoint stores it and a rank sends it to another.
 *
 * <pre>
 * steps (long), examples done (long), refrozen (boolean),
 * the two sets of parameters (each an int length and the bytes of a BitSet),
 * the evaluators' names (an int count, then each as by writeUTF),
 * this epoch's figures; a boolean and, if true, the figures of the epoch that has ended;
 * the number of closed epochs (int), and the training and validation figures of each
 * </pre>
 *
 * All is big-endian. Figures are a double for each evaluator and one for the number of examples.
 *
 * @param trained the indexes of the parameters that are not frozen
 * @param stateful the indexes of those for which the rule has state, which a parameter keeps while it is frozen
 */
record Snapshot(Progress progress, BitSet trained, BitSet stateful) {
    byte[] encode(List<Evaluator> evaluators) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (DataOutputStream out = new DataOutputStream(bytes)) {
            out.writeLong(progress.steps);
            out.writeLong(progress.examplesDone);
            out.writeBoolean(progress.refrozen);
            for (BitSet set : List.of(trained, stateful)) {
                out.writeInt(set.toByteArray().length);
                out.write(set.toByteArray());
            }
            out.writeInt(evaluators.size());
            for (Evaluator evaluator : evaluators) {
                out.writeUTF(evaluator.getName());
            }
            write(out, progress.training);
            out.writeBoolean(progress.ended != null);
            if (progress.ended != null) {
                write(out, progress.ended);
            }
            out.writeInt(progress.closed.size());
            for (Progress.Epoch epoch : progress.closed) {
                write(out, epoch.training());
                write(out, epoch.validation());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return bytes.toByteArray();
    }

    /** The evaluators are matched by name, and one that the snapshot lacks has NaN for its past. */
    static Snapshot decode(byte[] encoded, List<Evaluator> evaluators) {
        try (DataInputStream in = new DataInputStream(new ByteArrayInputStream(encoded))) {
            Progress progress = new Progress(Figures.none(evaluators));
            progress.steps = in.readLong();
            progress.examplesDone = in.readLong();
            progress.refrozen = in.readBoolean();
            BitSet trained = BitSet.valueOf(in.readNBytes(in.readInt()));
            BitSet stateful = BitSet.valueOf(in.readNBytes(in.readInt()));
            List<String> stored = new ArrayList<>();
            for (int left = in.readInt(); left > 0; left--) {
                stored.add(in.readUTF());
            }
            List<String> own = evaluators.stream().map(Evaluator::getName).toList();
            progress.training = read(in, stored, own);
            progress.ended = in.readBoolean() ? read(in, stored, own) : null;
            for (int left = in.readInt(); left > 0; left--) {
                progress.closed.add(new Progress.Epoch(read(in, stored, own), read(in, stored, own)));
            }
            return new Snapshot(progress, trained, stateful);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void write(DataOutputStream out, Figures figures) throws IOException {
        for (double sum : figures.sums()) {
            out.writeDouble(sum);
        }
    }

    private static Figures read(DataInputStream in, List<String> stored, List<String> own) throws IOException {
        double[] found = new double[stored.size()];
        for (int i = 0; i < found.length; i++) {
            found[i] = in.readDouble();
        }
        double examples = in.readDouble();
        double[] sums = new double[own.size() + 1];
        for (int i = 0; i < own.size(); i++) {
            int at = stored.equals(own) ? i : stored.indexOf(own.get(i));
            sums[i] = at >= 0 ? found[at] : examples == 0 ? 0 : Double.NaN;
        }
        sums[own.size()] = examples;
        return new Figures(sums);
    }
}
