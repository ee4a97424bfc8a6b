package io.p2pcomm.internal.cli.safetensors;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The metadata in which {@code torch.distributed.checkpoint} records where each tensor of a shard begins in the whole
 * tensor. It is JSON within a string:
 *
 * <pre>
 * {NAME: {"saved_offsets": [an offset for each axis]}, ...}
 * </pre>
 */
public final class ShardingInfo {
    public static final String KEY = "DCP_SHARDING_INFO";

    private ShardingInfo() {}

    /** Returns the offsets by tensor, and none for a shard without this metadata. */
    public static Map<String, List<Long>> origins(SafetensorsHeader header) {
        Map<String, List<Long>> origins = new HashMap<>();
        try (JsonParser json =
                SafetensorsHeader.factory().createParser(header.metadata().getOrDefault(KEY, "{}"))) {
            SafetensorsHeader.require(json.nextToken() == JsonToken.START_OBJECT, KEY + " is not a JSON object");
            for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
                String what = "the place of '" + name + "' in " + KEY;
                SafetensorsHeader.require(json.nextToken() == JsonToken.START_OBJECT, what + " is not a JSON object");
                for (String field = json.nextFieldName(); field != null; field = json.nextFieldName()) {
                    if (field.equals("saved_offsets")) {
                        origins.put(name, SafetensorsHeader.numbers(json, what, SafetensorsHeader.MAX_AXES));
                    } else {
                        json.nextToken();
                        json.skipChildren();
                    }
                }
            }
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException("its " + KEY + " is damaged: " + e.getOriginalMessage(), e);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return origins;
    }
}
