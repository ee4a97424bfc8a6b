package io.p2pcomm.internal.engine;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.DataType;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.CollectiveCalls;
import io.p2pcomm.internal.api.Tasks;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.call.GroupCall;
import io.p2pcomm.internal.engine.call.Issuer;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.group.Group;
import io.p2pcomm.internal.transport.Frame;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/**
 * Whatever frames its peers send, an engine with operations in flight throws nothing of its own, writes nothing outside
 * their buffers, and ends them all once the peers are gone.
 */
public class EngineFuzzTest {
    private static final int BYTES = 2048;
    private static final int GUARD = 64;
    private static final int EAGER = 1;
    private static final int OFFER = 2;
    private static final int DATA = 4;
    private static final int[] KINDS = {
        1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42
    };
    private static final int[] LENGTHS = {0, 1, 3, 8, 32, 1023, 1024, 1025, BYTES, BYTES + 1};

    /** The ids that an engine gives its first transfers, sizes that it expects, and extremes. */
    private static final long[] WORDS = {
        0,
        0,
        0,
        1,
        1,
        2,
        3,
        -1,
        1L << 32,
        1L << 32,
        2L << 32,
        2L << 32 | 1,
        1024,
        BYTES,
        BYTES,
        BYTES + 1,
        BYTES / 4,
        Integer.MAX_VALUE,
        Long.MAX_VALUE,
        Long.MIN_VALUE
    };

    public static void fuzzerTestOneInput(byte[] script) {
        play(script);
    }

    @Test
    void randomFramesBreakNothingButTheGroup() {
        SplittableRandom random = new SplittableRandom(41);
        int runs = 600;
        int survived = 0;
        for (int run = 0; run < runs; run++) {
            byte[] script = new byte[random.nextInt(120)];
            random.nextBytes(script);
            survived += play(script) ? 1 : 0;
        }
        assertTrue(survived > runs / 20 && survived < runs * 0.95, survived + " groups outlived their scripts");
    }

    @Test
    void aPartThatEndsInsideAnElementIsItsSendersFault() {
        assertFalse(play(HexFormat.of().parseHex("47027a827a2eb77fffffff")));
    }

    /** Returns whether the group was still working at the end. */
    private static boolean play(byte[] script) {
        try (ScriptedRank rank = new ScriptedRank()) {
            // Closing a shared arena would stop every thread of the JVM, in each run.
            MemorySegment memory = Arena.ofAuto().allocate(4 * (BYTES + GUARD), 8);
            Communicator world = rank.world;
            Group group = rank.group;
            Collective reduce = CollectiveCalls.reduce(
                    Issuer.of(world.members(), made -> made), buffer(memory, 0), buffer(memory, 1), ReduceOp.SUM, 0);
            Message send = (Message)
                    Tasks.send(world, Verb.SEND, buffer(memory, 2), 1, 0).op();
            List<Request<?>> requests = new ArrayList<>();
            requests.add(world.start(reduce, () -> null));
            requests.add(world.start(send, () -> null));
            requests.add(Tasks.recv(world, buffer(memory, 3), List.of(1, 2), 0).start());

            // Reading past the script's end gives zeroes.
            ByteBuffer in = ByteBuffer.wrap(Arrays.copyOf(script, script.length + 128));
            while (in.position() < script.length) {
                speak(rank, in, reduce, send);
                rank.tick();
            }
            boolean working = rank.locked(() -> group.failure() == null);
            rank.locked(() -> group.shrink().agreement().step(System.nanoTime()));
            rank.hangUp();
            for (int seconds = 0; seconds < 3; seconds++) {
                long later = System.nanoTime() + seconds * 1_000_000_000L;
                rank.locked(() -> group.tick(later));
            }

            rank.locked(() -> {
                if (group.failure() != null && group.failure().cause() != null) {
                    throw new AssertionError(
                            "the engine took a peer's fault for its own",
                            group.failure().cause());
                }
            });
            assertFalse(world.diagnostics().isEmpty());
            requests.forEach(request -> assertTrue(request.isDone(), world::diagnostics));
            for (int i = 0; i < 4; i++) {
                MemorySegment guard = memory.asSlice((long) i * (BYTES + GUARD) + BYTES, GUARD);
                assertArrayEquals(new byte[GUARD], guard.toArray(JAVA_BYTE));
            }
            return working;
        }
    }

    /** Most fields are drawn from values that get a frame past the first checks. */
    private static void speak(ScriptedRank rank, ByteBuffer in, Collective reduce, Message send) {
        int choices = in.get() & 0xff;
        int kindIndex = in.get() & 0xff;
        int kind = kindIndex < 8 * KINDS.length ? KINDS[kindIndex % KINDS.length] : in.get() & 0xff;
        int length = kind == OFFER || kind == 5 ? 32 : LENGTHS[(in.get() & 0xff) % LENGTHS.length];
        Frame frame = new Frame();
        if ((choices & 12) == 0) {
            frame.set(kind, (choices & 16) == 0 ? length : in.get() & 0xff, word(in), word(in), word(in), word(in));
        } else if (kind == EAGER || kind == OFFER) {
            GroupCall like = (choices & 16) == 0 ? reduce : send;
            frame.set(kind, length, like == send ? 1 : 0, 0, like.signature(), like.signedCount());
        } else {
            frame.set(kind, length, 0, kind == DATA ? 1L << 32 : word(in), word(in), word(in));
        }
        byte[] payload = new byte[frame.length];
        Arrays.fill(payload, (byte) (in.get() | 1));
        if (frame.length == 32) {
            ByteBuffer words = ByteBuffer.wrap(payload).order(ByteOrder.nativeOrder());
            words.putLong(word(in))
                    .putLong((choices & 32) == 0 ? BYTES : word(in))
                    .putLong(word(in))
                    .putLong(word(in));
        }
        rank.hear((choices & 192) == 0 ? 2 : 1, frame, payload, (choices & 1) == 0);
    }

    private static long word(ByteBuffer in) {
        int index = in.get() & 0xff;
        return index < 12 * WORDS.length ? WORDS[index % WORDS.length] : in.getLong();
    }

    private static CommBuffer buffer(MemorySegment memory, int index) {
        return CommBuffer.of(memory.asSlice((long) index * (BYTES + GUARD), BYTES), DataType.INT32);
    }
}
