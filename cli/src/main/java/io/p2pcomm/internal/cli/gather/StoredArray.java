package io.p2pcomm.internal.cli.gather;

import io.p2pcomm.internal.cli.npy.NpyHeader;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * An array in any of the formats. A file that is joined as bytes is an array of bytes, and a member of an archive that
 * is no array is a single value.
 *
 * @param name as the file has it; empty in a file that is one array
 * @param bytes the length of the data, without a header
 * @param npy for NumPy's arrays, whose layout may differ between shards; null for data that is moved as it is
 */
record StoredArray(
        String name,
        String type,
        List<Long> shape,
        long bytes,
        @Nullable NpyHeader npy) {
    static StoredArray of(String name, NpyHeader npy) {
        return new StoredArray(name, npy.type().toString(), npy.shape(), npy.dataBytes(), npy);
    }

    /** The size of the units in which the data is moved. */
    int itemBytes() {
        return npy == null ? 1 : npy.type().bytes();
    }

    long items() {
        return npy == null ? bytes : npy.items();
    }

    /** Returns the name as NumPy or the safetensors library would give it. */
    String key() {
        return npy == null ? name : name.replaceFirst("\\.npy$", "");
    }

    String label() {
        return "'" + key() + "'";
    }

    String shapeText() {
        return shape.stream()
                .map(Object::toString)
                .collect(Collectors.joining(", ", "(", shape.size() == 1 ? ",)" : ")"));
    }
}
