package io.p2pcomm.internal.cli.npy;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

public class NpyHeaderTest {
    private static final List<String> TOKENS = List.of(
            "(",
            ")",
            "[",
            "]",
            "{",
            "}",
            ",",
            "'",
            "\\",
            "0",
            "-1",
            "999999999999",
            "'|V0'",
            "'<U16777216'",
            "()",
            "[]",
            ", (4000000000, 4000000000)",
            ", (0,)",
            "True",
            "('', '|V3'), ");

    /** Any bytes are refused, or give a header that can be written, read back and converted. Also Jazzer's entry. */
    public static void fuzzerTestOneInput(byte[] bytes) {
        accepts(bytes);
    }

    private static boolean accepts(byte[] bytes) {
        NpyHeader header;
        try {
            header = NpyHeader.parse(bytes);
        } catch (IllegalArgumentException refused) {
            assertEquals(IllegalArgumentException.class, refused.getClass());
            assertTrue(refused.getMessage().matches("(?s)(it|its|a|the|one) .*"), refused.getMessage());
            return false;
        }
        assertTrue(header.dataBytes() >= 0);
        Dtype packed = header.type().join(header.type()).orElseThrow();
        NpyHeader written = new NpyHeader(packed, header.fortranOrder(), header.shape());
        assertEquals(written, NpyHeader.parse(written.encode()));
        if (header.type().bytes() < 4096) {
            MemorySegment from = MemorySegment.ofArray(new byte[header.type().bytes()]);
            header.type().convert(from, 0, packed, MemorySegment.ofArray(new byte[packed.bytes()]), 0);
        }
        return true;
    }

    @Test
    void mutatedHeadersAreReadOrRefused() throws IOException {
        List<byte[]> seeds = new ArrayList<>();
        try (Stream<Path> files = Files.list(Path.of("src/test/resources/npy"))) {
            for (Path file : files.filter(path -> path.toString().endsWith(".npy"))
                    .sorted()
                    .toList()) {
                seeds.add(Files.readAllBytes(file));
            }
        }
        Random random = new Random(20);
        int runs = 20_000;
        int accepted = 0;
        for (int run = 0; run < runs; run++) {
            accepted += accepts(mutate(seeds.get(random.nextInt(seeds.size())), random)) ? 1 : 0;
        }
        assertTrue(accepted > runs / 20 && accepted < runs * 0.95, accepted + " were accepted");
    }

    private static byte[] mutate(byte[] seed, Random random) {
        if (random.nextInt(3) == 0) {
            byte[] bytes = Arrays.copyOf(seed, random.nextBoolean() ? seed.length : 1 + random.nextInt(seed.length));
            bytes[random.nextInt(Math.min(bytes.length, 90))] = (byte) random.nextInt(256);
            return bytes;
        }
        String file = new String(seed, ISO_8859_1);
        if (random.nextBoolean()) {
            String dict = file.substring(file.indexOf('{'), file.indexOf('}') + 1);
            return file(Pattern.compile("\\d+")
                    .matcher(dict)
                    .replaceAll(number -> random.nextInt(3) > 0
                            ? number.group()
                            : Long.toString(random.nextLong() >>> random.nextInt(1, 64))));
        }
        StringBuilder text = new StringBuilder(file.substring(file.indexOf('{'), file.indexOf('}') + 1));
        for (int edits = random.nextInt(3); edits >= 0; edits--) {
            int at = random.nextInt(text.length());
            text.replace(at, at + random.nextInt(4), TOKENS.get(random.nextInt(TOKENS.size())));
        }
        return file(text.toString());
    }

    private static byte[] file(String text) {
        return ByteBuffer.allocate(12 + text.length())
                .order(ByteOrder.LITTLE_ENDIAN)
                .put("\223NUMPY\2\0".getBytes(ISO_8859_1))
                .putInt(text.length())
                .put(text.getBytes(ISO_8859_1))
                .array();
    }

    @Test
    void readsWhatPython2Wrote() {
        NpyHeader header =
                NpyHeader.parse(file("{'descr': [(u'a', '<i4')], 'fortran_order': False, 'shape': (3L, 2L), }"));
        assertEquals(List.of(3L, 2L), header.shape());
        assertEquals(24, header.dataBytes());
    }

    @Test
    void aLongHeaderIsWrittenInFormat2() {
        String fields =
                IntStream.range(0, 5000).mapToObj(i -> "('f" + i + "', '<f4')").collect(Collectors.joining(", "));
        NpyHeader header = NpyHeader.parse(file("{'descr': [" + fields + "], 'fortran_order': False, 'shape': (1,)}"));
        assertEquals(2, header.encode()[6]);
        assertEquals(header, NpyHeader.parse(header.encode()));
    }

    @Test
    void deepNestingDoesNotOverflowTheStack() {
        assertThrows(IllegalArgumentException.class, () -> NpyHeader.parse(file("(".repeat(500_000))));
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', quoteCharacter = '"', textBlock = """
            '<f3'; (1,); is not one that NumPy writes
            [('a', '|O')]; (1,); Python objects
            '|S99999999'; (1,); larger than 64 MiB
            '<f8'; (4000000000, 4000000000); too large
            '<f8'; (-1,); damaged
            """)
    void refusesWithTheCause(String descr, String shape, String cause) {
        byte[] bytes = file("{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + "}");
        String message = assertThrows(IllegalArgumentException.class, () -> NpyHeader.parse(bytes))
                .getMessage();
        assertTrue(message.contains(cause), message);
    }
}
