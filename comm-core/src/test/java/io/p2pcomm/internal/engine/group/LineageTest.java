package io.p2pcomm.internal.engine.group;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

class LineageTest {
    @Test
    void groupsOfOneParentDifferHoweverTheirNumbersLineUp() {
        List<Long> contexts = new ArrayList<>();
        for (int first = 0; first < 40; first++) {
            for (int second = 0; second < 40; second++) {
                contexts.add(Lineage.split(0, first, second).context());
                for (int third = 0; third < 4; third++) {
                    BitSet ranks = BitSet.valueOf(new long[] {first, second, third});
                    contexts.add(Lineage.subset(0, ranks, 0).context());
                    contexts.add(Lineage.shrink(0, ranks).context());
                }
            }
        }
        contexts.add(Lineage.WORLD.context());
        assertEquals(contexts.size(), Set.copyOf(contexts).size());
        assertTrue(contexts.stream().allMatch(context -> context % 2 == 0));
    }
}
