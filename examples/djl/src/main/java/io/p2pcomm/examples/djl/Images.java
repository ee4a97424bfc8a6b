package io.p2pcomm.examples.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDList;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import ai.djl.training.dataset.ArrayDataset;
import ai.djl.training.dataset.Batch;
import ai.djl.training.dataset.RandomAccessDataset;
import ai.djl.training.dataset.Record;
import ai.djl.training.dataset.Sampler;
import ai.djl.translate.Batchifier;
import ai.djl.util.Progress;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.stream.StreamSupport;
import java.util.zip.GZIPInputStream;
import org.jspecify.annotations.Nullable;

/** One part of Fashion-MNIST, read from its two gzipped IDX files. */
final class Images extends RandomAccessDataset {
    static final int SIDE = 28;
    static final int CLASSES = 10;

    private static final int PIXELS = SIDE * SIDE;

    private final byte[] pixels;
    private final byte[] labels;

    /** The sampling is for plain DJL. A job deals out its own batches. */
    private Images(byte[] pixels, byte[] labels) {
        super(new ArrayDataset.Builder().setSampling(500, false));
        this.pixels = pixels;
        this.labels = labels;
    }

    /** {@code part} is {@code train} or {@code t10k}. */
    static Images read(Path folder, String part) {
        byte[] labels = readIdx(folder.resolve(part + "-labels-idx1-ubyte.gz"), 1);
        Path images = folder.resolve(part + "-images-idx3-ubyte.gz");
        byte[] pixels = readIdx(images, 3);
        if (pixels.length != (long) labels.length * PIXELS) {
            throw new IllegalArgumentException(images + " does not hold " + labels.length + " images of 28 by 28");
        }
        return new Images(pixels, labels);
    }

    Images range(int from, int to) {
        return new Images(Arrays.copyOfRange(pixels, from * PIXELS, to * PIXELS), Arrays.copyOfRange(labels, from, to));
    }

    @Override
    protected long availableSize() {
        return labels.length;
    }

    @Override
    public void prepare(Progress progress) {}

    @Override
    public Record get(NDManager manager, long index) {
        Batch one = batch(manager, List.of(index));
        return new Record(
                new NDList(one.getData().head().squeeze(0)),
                new NDList(one.getLabels().head().squeeze(0)));
    }

    /** Makes each batch in one piece, where DJL would make a tensor of every image first, which takes longer than the training. */
    @Override
    public Iterable<Batch> getData(NDManager manager, Sampler sampler, @Nullable ExecutorService unused) {
        Iterable<List<Long>> shares = () -> sampler.sample(this);
        return () -> StreamSupport.stream(shares.spliterator(), false)
                .map(indices -> batch(manager, indices))
                .iterator();
    }

    /** The pixels are scaled to lie between -1 and 1. */
    private Batch batch(NDManager manager, List<Long> indices) {
        NDManager scope = manager.newSubManager();
        ByteBuffer bytes = scope.allocateDirect(indices.size() * PIXELS);
        indices.forEach(index -> bytes.put(pixels, index.intValue() * PIXELS, PIXELS));
        NDArray rows = scope.create(bytes.flip(), new Shape(indices.size(), 1, SIDE, SIDE), DataType.UINT8)
                .toType(DataType.FLOAT32, false)
                .divi(127.5f)
                .subi(1);
        NDArray classes = scope.create(
                indices.stream().mapToLong(index -> labels[index.intValue()]).toArray());
        return new Batch(
                scope, new NDList(rows), new NDList(classes), indices.size(), Batchifier.STACK, Batchifier.STACK, 0, 0);
    }

    private static byte[] readIdx(Path file, int axes) {
        try (DataInputStream in = new DataInputStream(new GZIPInputStream(Files.newInputStream(file), 1 << 16))) {
            int unsignedBytes = 0x800;
            if (in.readInt() != unsignedBytes + axes) {
                throw new IllegalArgumentException(file + " is not an IDX file of bytes with " + axes + " axes");
            }
            int[] shape = new int[axes];
            for (int axis = 0; axis < axes; axis++) {
                shape[axis] = in.readInt();
            }
            byte[] values = in.readAllBytes();
            if (values.length != Arrays.stream(shape).asLongStream().reduce(1, (a, b) -> a * b)) {
                throw new IllegalArgumentException(
                        file + " does not hold the " + Arrays.toString(shape) + " it claims");
            }
            return values;
        } catch (IOException e) {
            throw new UncheckedIOException("cannot read " + file + ": " + e, e);
        }
    }
}
