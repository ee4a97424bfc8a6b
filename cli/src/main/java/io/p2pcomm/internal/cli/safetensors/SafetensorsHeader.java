package io.p2pcomm.internal.cli.safetensors;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonFactoryBuilder;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The header of a safetensors file:
 *
 * <pre>
 * length of the text: 8 bytes | {"__metadata__": {KEY: VALUE}, NAME: {"dtype", "shape", "data_offsets"}, ...} | data
 * </pre>
 *
 * What cannot be read is an {@code IllegalArgumentException}, whose message goes after the file's name.
 *
 * @param tensors in the order of their data, which has neither gaps nor overlaps
 */
public record SafetensorsHeader(Map<String, String> metadata, List<TensorEntry> tensors) {
    /** The safetensors library reads no longer text. */
    private static final int MAX_BYTES = 100_000_000;

    static final int MAX_AXES = 64;
    private static final String METADATA = "__metadata__";

    public SafetensorsHeader {
        long end = 0;
        for (TensorEntry tensor : tensors) {
            if (tensor.begin() != end) {
                throw new IllegalArgumentException("the data of '" + tensor.name() + "' begins at " + tensor.begin()
                        + ", and what is before it ends at " + end);
            }
            end = tensor.end();
        }
    }

    /** Returns where the data begins in a file that begins so. It needs the first 9 bytes. */
    public static int length(byte[] start) {
        if (start.length <= Long.BYTES) {
            throw new IllegalArgumentException("it is truncated before its header");
        }
        long text = ByteBuffer.wrap(start).order(LITTLE_ENDIAN).getLong();
        if ("{ \t\r\n".indexOf(start[Long.BYTES]) < 0) {
            throw new IllegalArgumentException("it is not a safetensors file");
        } else if (text < 0 || text > MAX_BYTES) {
            throw new IllegalArgumentException(
                    "its header claims " + Long.toUnsignedString(text) + " bytes; the limit is " + MAX_BYTES);
        }
        return Long.BYTES + (int) text;
    }

    /** Reads the header from the start of a file, and checks it against the length of the whole file. */
    public static SafetensorsHeader parse(byte[] start, long fileBytes) {
        int length = length(start);
        if (start.length < length) {
            throw new IllegalArgumentException("it is truncated inside its header");
        }
        SafetensorsHeader header;
        ByteBuffer text = ByteBuffer.wrap(start, Long.BYTES, length - Long.BYTES);
        try (JsonParser json =
                factory().createParser(UTF_8.newDecoder().decode(text).toString())) {
            header = read(json);
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException("its header is damaged: " + e.getOriginalMessage(), e);
        } catch (IOException e) {
            throw new IllegalArgumentException("its header is not UTF-8", e);
        }
        long found = fileBytes - length;
        if (found != header.dataBytes()) {
            throw new IllegalArgumentException(
                    (found < header.dataBytes() ? "it is truncated" : "it goes on after its last tensor")
                            + ": the tensors take " + header.dataBytes() + " bytes, and there are " + found);
        }
        return header;
    }

    /** Writes the header, padded so that the data begins at a multiple of 8 bytes. */
    public byte[] encode() {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        try (JsonGenerator json = factory().createGenerator(text)) {
            write(json);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        text.writeBytes(" ".repeat(Math.floorMod(-text.size(), Long.BYTES)).getBytes(UTF_8));
        if (text.size() > MAX_BYTES) {
            throw new IllegalArgumentException(
                    "the joined header would take " + text.size() + " bytes; the limit is " + MAX_BYTES);
        }
        return ByteBuffer.allocate(Long.BYTES + text.size())
                .order(LITTLE_ENDIAN)
                .putLong(text.size())
                .put(text.toByteArray())
                .array();
    }

    private long dataBytes() {
        return tensors.isEmpty() ? 0 : tensors.getLast().end();
    }

    /** Not a constant, so that looking at a file of another format does not load the JSON library. */
    static JsonFactory factory() {
        return new JsonFactoryBuilder()
                .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
                .disable(JsonFactory.Feature.CANONICALIZE_FIELD_NAMES)
                .streamReadConstraints(StreamReadConstraints.builder()
                        .maxNameLength(MAX_BYTES)
                        .maxStringLength(MAX_BYTES)
                        .build())
                .build();
    }

    private static SafetensorsHeader read(JsonParser json) throws IOException {
        Map<String, String> metadata = new LinkedHashMap<>();
        List<TensorEntry> tensors = new ArrayList<>();
        require(json.nextToken() == JsonToken.START_OBJECT, "it is not a JSON object");
        for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
            JsonToken value = json.nextToken();
            if (name.equals(METADATA) && value == JsonToken.VALUE_NULL) {
                continue;
            }
            require(value == JsonToken.START_OBJECT, "'" + name + "' is not a JSON object");
            if (name.equals(METADATA)) {
                for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
                    metadata.put(key, text(json, "the metadata '" + key + "'"));
                }
            } else {
                tensors.add(tensor(json, name));
            }
        }
        require(json.nextToken() == null, "it goes on after its JSON object");
        tensors.sort(Comparator.comparingLong(TensorEntry::begin).thenComparingLong(TensorEntry::end));
        return new SafetensorsHeader(metadata, tensors);
    }

    private static TensorEntry tensor(JsonParser json, String name) throws IOException {
        String type = null;
        List<Long> shape = null;
        List<Long> offsets = List.of();
        for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
            switch (field) {
                case "dtype" -> type = text(json, "the type of '" + name + "'");
                case "shape" -> shape = numbers(json, "the shape of '" + name + "'", MAX_AXES);
                case "data_offsets" -> offsets = numbers(json, "the place of '" + name + "'", 2);
                default -> {
                    // The safetensors library passes over fields that it does not know, too.
                    json.nextToken();
                    json.skipChildren();
                }
            }
        }
        if (type == null || shape == null || offsets.size() != 2) {
            throw damaged("'" + name + "' lacks a dtype, a shape or two data_offsets");
        }
        return new TensorEntry(name, type, shape, offsets.getFirst(), offsets.getLast());
    }

    private static String text(JsonParser json, String what) throws IOException {
        require(json.nextToken() == JsonToken.VALUE_STRING, what + " is not a string");
        return json.getText();
    }

    static List<Long> numbers(JsonParser json, String what, int most) throws IOException {
        List<Long> numbers = new ArrayList<>();
        boolean list = json.nextToken() == JsonToken.START_ARRAY;
        while (list
                && json.nextToken() == JsonToken.VALUE_NUMBER_INT
                && json.getLongValue() >= 0
                && numbers.size() < most) {
            numbers.add(json.getLongValue());
        }
        require(
                list && json.currentToken() == JsonToken.END_ARRAY,
                what + " is not a list of up to " + most + " whole numbers");
        return numbers;
    }

    static void require(boolean sound, String flaw) {
        if (!sound) {
            throw damaged(flaw);
        }
    }

    private static IllegalArgumentException damaged(String flaw) {
        return new IllegalArgumentException("its header is damaged: " + flaw);
    }

    private void write(JsonGenerator json) throws IOException {
        json.writeStartObject();
        if (!metadata.isEmpty()) {
            json.writeObjectFieldStart(METADATA);
            for (Map.Entry<String, String> entry : metadata.entrySet()) {
                json.writeStringField(entry.getKey(), entry.getValue());
            }
            json.writeEndObject();
        }
        for (TensorEntry tensor : tensors) {
            json.writeObjectFieldStart(tensor.name());
            json.writeStringField("dtype", tensor.type());
            json.writeFieldName("shape");
            json.writeArray(
                    tensor.shape().stream().mapToLong(Long::longValue).toArray(),
                    0,
                    tensor.shape().size());
            json.writeFieldName("data_offsets");
            json.writeArray(new long[] {tensor.begin(), tensor.end()}, 0, 2);
            json.writeEndObject();
        }
        json.writeEndObject();
    }
}
