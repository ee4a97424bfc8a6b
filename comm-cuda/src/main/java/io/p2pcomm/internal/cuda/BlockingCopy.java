package io.p2pcomm.internal.cuda;

import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.memory.Memory;
import java.lang.foreign.Arena;

/** A copy to, from or between devices that needs no communicator. */
final class BlockingCopy {
    /** Memory that the driver must not be given passes through this much native memory at a time. */
    private static final long BOUNCE_BYTES = 1 << 20;

    private BlockingCopy() {}

    static void run(Device device, Memory from, Memory to) {
        try (SharedDevice shared = SharedDevice.hold(device)) {
            shared.runOnStream(stream -> {
                if (from.isDevice() && to.isDevice() && !to.location().equals(from.location())) {
                    betweenDevices(stream, from, to);
                } else if (from.suitsDriver() && to.suitsDriver()) {
                    stream.copy(from.address(), from.isDevice(), to.address(), to.isDevice(), from.bytes());
                } else {
                    bounced(stream, from, to);
                }
            });
        }
    }

    private static void betweenDevices(Stream stream, Memory from, Memory to) {
        try (Context source = new Context(from.location().ordinal());
                Context target = new Context(to.location().ordinal())) {
            stream.copyBetween(from.address(), source, to.address(), target, from.bytes());
            stream.await();
        }
    }

    private static void direct(Stream stream, Memory from, Memory to) {
        stream.copy(from.address(), from.isDevice(), to.address(), to.isDevice(), from.bytes());
        stream.await();
    }

    private static void bounced(Stream stream, Memory from, Memory to) {
        try (Arena arena = Arena.ofConfined()) {
            Memory bounce = Memory.of(arena.allocate(Math.min(BOUNCE_BYTES, from.bytes())));
            for (long done = 0; done < from.bytes(); done += BOUNCE_BYTES) {
                long length = Math.min(BOUNCE_BYTES, from.bytes() - done);
                if (from.isDevice()) {
                    direct(stream, from.slice(done, length), bounce);
                    to.copyFrom(bounce.address(), done, length);
                } else {
                    from.copyTo(done, bounce.address(), length);
                    direct(stream, bounce.slice(0, length), to.slice(done, length));
                }
            }
        }
    }
}
