package io.p2pcomm;

import java.util.function.Function;

/**
 * Turns values into bytes and back. An encoding may be up to 1 GiB long.
 *
 * @param <T> the type of the values
 */
public interface Codec<T> {
    /** Makes a codec of two functions. */
    static <T> Codec<T> of(Function<? super T, byte[]> encoder, Function<byte[], ? extends T> decoder) {
        return new Codec<>() {
            @Override
            public byte[] encode(T value) {
                return encoder.apply(value);
            }

            @Override
            public T decode(byte[] bytes) {
                return decoder.apply(bytes);
            }
        };
    }

    /** Returns a value's bytes, which must not change until the operation is done. */
    byte[] encode(T value);

    /** Returns the value that {@link #encode} gave these bytes for. */
    T decode(byte[] bytes);
}
