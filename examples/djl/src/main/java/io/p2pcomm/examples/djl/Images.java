package io.p2pcomm.examples.djl;

import ai.djl.ndarray.NDArray;
import ai.djl.ndarray.NDManager;
import ai.djl.ndarray.types.DataType;
import ai.djl.ndarray.types.Shape;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.zip.GZIPInputStream;

/** One part of Fashion-MNIST, read from its two gzipped IDX files. */
final class Images {
    static final int PIXELS = 28 * 28;
    static final int CLASSES = 10;

    private final byte[] pixels;
    private final byte[] labels;

    /** {@code part} is {@code train} or {@code t10k}. */
    Images(Path folder, String part) {
        labels = read(folder.resolve(part + "-labels-idx1-ubyte.gz"), 1);
        Path images = folder.resolve(part + "-images-idx3-ubyte.gz");
        pixels = read(images, 3);
        if (pixels.length != (long) labels.length * PIXELS) {
            throw new IllegalArgumentException(images + " does not hold " + labels.length + " images of 28 by 28");
        }
    }

    int size() {
        return labels.length;
    }

    int label(int index) {
        return labels[index];
    }

    /** Returns every index once, in an order that depends on the seed alone. */
    List<Integer> shuffled(long seed) {
        List<Integer> order = new ArrayList<>(IntStream.range(0, size()).boxed().toList());
        Collections.shuffle(order, new Random(seed));
        return order;
    }

    /** Returns a row for each index, scaled to lie between -1 and 1. */
    NDArray pixels(NDManager manager, List<Integer> indices) {
        ByteBuffer rows = manager.allocateDirect(indices.size() * PIXELS);
        indices.forEach(index -> rows.put(pixels, index * PIXELS, PIXELS));
        return manager.create(rows.flip(), new Shape(indices.size(), PIXELS), DataType.UINT8)
                .toType(DataType.FLOAT32, false)
                .divi(127.5f)
                .subi(1);
    }

    NDArray labels(NDManager manager, List<Integer> indices) {
        return manager.create(indices.stream().mapToLong(this::label).toArray());
    }

    private static byte[] read(Path file, int axes) {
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
