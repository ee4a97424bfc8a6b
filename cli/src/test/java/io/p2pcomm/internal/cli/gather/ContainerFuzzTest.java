package io.p2pcomm.internal.cli.gather;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.cli.npy.NpzIndex;
import io.p2pcomm.internal.cli.safetensors.SafetensorsHeader;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever a shard holds, it is planned and read, or refused with a reason. scripts/fuzz runs this for longer. */
public class ContainerFuzzTest {
    private static final int MAX_READ_BYTES = 1 << 16;

    @ParameterizedTest
    @ValueSource(strings = {"plain.npz", "compressed.npz", "small.safetensors"})
    void aDamagedShardIsReadOrRefused(String name) throws IOException {
        byte[] sound = Files.readAllBytes(Path.of("src/test/resources/checkpoints", name));
        assertTrue(accepts(sound));
        Random random = new Random(1);
        int refused = 0;
        for (int i = 0; i < 300; i++) {
            byte[] damaged = sound.clone();
            damaged[random.nextInt(damaged.length)] = (byte) random.nextInt(256);
            refused += accepts(i % 10 == 0 ? Arrays.copyOf(damaged, random.nextInt(damaged.length)) : damaged) ? 0 : 1;
        }
        assertTrue(refused > 100, refused + " refused");
    }

    public static void fuzzerTestOneInput(byte[] bytes) throws IOException {
        accepts(bytes);
    }

    private static boolean accepts(byte[] bytes) throws IOException {
        Path path = Files.write(Files.createTempFile("shard", ""), bytes);
        try (ShardFile file = new ShardFile(path)) {
            List<Shard> shards = List.of(Shard.decode(file.describe(0, false).encode()), file.describe(1, false));
            List<AxisRule> rules = List.of(new AxisRule(bytes.length % 2 == 0 ? "0" : "-1"));
            ConcatenationPlan plan;
            if (shards.getFirst().ends().has(0, "PK")) {
                NpzIndex index = NpzIndex.decode(file.openArchive().encode());
                plan = ConcatenationPlan.ofNpz(shards, List.of(index, index), rules);
            } else {
                plan = ConcatenationPlan.ofSafetensors(shards, rules);
                SafetensorsHeader written =
                        SafetensorsHeader.parse(plan.header(), plan.header().length + plan.dataBytes());
                assertEquals(plan.arrays().size(), written.tensors().size());
            }
            read(file, plan, path);
            return true;
        } catch (IllegalArgumentException | IOException refused) {
            assertTrue(refused instanceof IOException || refused.getClass() == IllegalArgumentException.class);
            assertNotNull(refused.getMessage());
            return false;
        } finally {
            Files.delete(path);
        }
    }

    private static void read(ShardFile file, ConcatenationPlan plan, Path output) throws IOException {
        for (JoinedArray joined : plan.arrays()) {
            ArrayShare share = joined.shares().getFirst();
            long bytes = share.array().items() * joined.array().itemBytes();
            try (Arena arena = Arena.ofConfined();
                    ShardReader reader = new ShardReader(file, share, joined.array(), output)) {
                if (bytes > 0 && bytes <= MAX_READ_BYTES) {
                    reader.read(arena.allocate(bytes));
                }
            }
        }
    }
}
