package io.p2pcomm.internal.transport.tcp;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** Any stream, however the reads cut it, gives the frames that a plain decoder of the whole stream finds. */
public class FrameReaderFuzzTest {
    /** The largest world has the lowest limits, so short streams cross them. */
    private static final int WORLD_SIZE = 1024;

    private static final int LIMIT = 16 << 10;
    private static final String BROKEN = "broken";

    public static void fuzzerTestOneInput(byte[] stream) {
        check(stream);
    }

    @Test
    void randomStreamsAreCutIntoTheRightFramesOrRefused() {
        SplittableRandom random = new SplittableRandom(40);
        int[] lengths = {0, 1, 32, 511, 512, 513, 600, 3000, LIMIT - 1, LIMIT, LIMIT + 1};
        int frames = 0;
        int refused = 0;
        for (int run = 0; run < 1500; run++) {
            ByteBuffer stream =
                    ByteBuffer.allocate(8 * (Frame.HEADER_BYTES + LIMIT + 1)).order(ByteOrder.LITTLE_ENDIAN);
            for (int number = 0, last = random.nextInt(8); number <= last; number++) {
                int length = lengths[random.nextInt(lengths.length)];
                byte[] rest = new byte[Frame.HEADER_BYTES - Long.BYTES + length];
                random.nextBytes(rest);
                stream.putInt(random.nextInt(20) == 0 ? random.nextInt() : random.nextInt(256) | length << 8);
                stream.putInt(random.nextInt(40) == 0 ? number + 1 : number).put(rest);
            }
            List<String> found =
                    check(Arrays.copyOf(stream.array(), stream.position() - random.nextInt(2) * random.nextInt(40)));
            frames += found.size();
            refused += found.contains(BROKEN) ? 1 : 0;
        }
        assertTrue(frames > 3000 && refused > 300, frames + " frames, " + refused + " streams refused");
    }

    private static List<String> check(byte[] stream) {
        SplittableRandom cuts = new SplittableRandom(Arrays.hashCode(stream));
        try (Slabs slabs = new Slabs(WORLD_SIZE);
                Arena arena = Arena.ofConfined()) {
            assertEquals(LIMIT, slabs.slabBytes());
            Recorder sink = new Recorder(arena);
            FrameReader reader = new FrameReader(slabs, new FrameOrder(), sink, false);
            for (int at = 0; at < stream.length; ) {
                assertTrue(reader.nextLength() > 0);
                int end = Math.min(stream.length, at + 1 + cuts.nextInt(cuts.nextBoolean() ? 50 : 5000));
                byte[] read = Arrays.copyOfRange(stream, at, end);
                reader.feed(Memory.of(read), read.length);
                at = end;
                if (sink.isLanding && Recorder.abandons(sink.landingTag)) {
                    reader.abandonLanding();
                    sink.room.fill((byte) 0);
                }
            }
            assertEquals(decode(stream), sink.frames);
            return sink.frames;
        }
    }

    private static List<String> decode(byte[] stream) {
        List<String> frames = new ArrayList<>();
        ByteBuffer in = ByteBuffer.wrap(stream).order(ByteOrder.LITTLE_ENDIAN);
        while (in.remaining() >= Frame.HEADER_BYTES) {
            int first = in.getInt();
            int number = in.getInt();
            Frame frame =
                    new Frame().set(first & 0xff, first >>> 8, in.getLong(), in.getLong(), in.getLong(), in.getLong());
            if (frame.length > LIMIT) {
                frames.add(BROKEN);
            }
            if (frame.length > Math.min(LIMIT, in.remaining()) || number != frames.size()) {
                break;
            }
            byte[] payload = new byte[frame.length];
            in.get(payload);
            frames.add(describe(frame, payload));
        }
        return frames;
    }

    private static String describe(Frame frame, byte[] payload) {
        long content = Recorder.abandons(frame.tag) ? 0 : Arrays.hashCode(payload);
        return Arrays.toString(
                new long[] {frame.kind, frame.length, frame.context, frame.tag, frame.signature, frame.count, content});
    }

    /** By a frame's tag, has its payload land, land and then be abandoned, or go through the reader's own memory. */
    private static final class Recorder implements FrameSink {
        final List<String> frames = new ArrayList<>();
        final MemorySegment room;
        boolean isLanding;
        long landingTag;

        Recorder(Arena arena) {
            room = arena.allocate(LIMIT + 64);
        }

        static boolean abandons(long tag) {
            return (tag & 3) == 3;
        }

        @Override
        public void onFrame(Frame frame, Memory payload, long offset) {
            frames.add(describe(frame, payload.segment(offset, frame.length).toArray(JAVA_BYTE)));
        }

        @Override
        public long landing(Frame frame) {
            room.fill((byte) 0);
            isLanding = (frame.tag & 1) == 1;
            landingTag = frame.tag;
            return isLanding ? room.address() : NOWHERE;
        }

        @Override
        public void onLanded(Frame frame) {
            isLanding = false;
            byte[] beyond = room.asSlice(frame.length, 64).toArray(JAVA_BYTE);
            assertTrue(Arrays.equals(new byte[64], beyond), "it wrote past the payload");
            frames.add(describe(frame, room.asSlice(0, frame.length).toArray(JAVA_BYTE)));
        }

        @Override
        public void onFault(Throwable fault) {
            throw new AssertionError(fault);
        }

        @Override
        public void onActivity() {}

        @Override
        public void onEnd(Ending ending, String detail) {
            assertEquals(Ending.BROKEN, ending);
            frames.add(BROKEN);
        }
    }
}
