package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.CommAbortedException;
import io.p2pcomm.internal.device.Flag;
import io.p2pcomm.internal.device.StreamDriver;
import io.p2pcomm.internal.device.StreamWork;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Does a stream's steps on the caller's thread, for a rank that cannot queue a call which its peers may have queued. */
final class BlockingWork implements StreamWork {
    private static final long POLL_NANOS = 20_000;

    private final @Nullable StreamDriver driver;
    private final BooleanSupplier cancelled;

    /** Only a path that reduces needs a driver. */
    BlockingWork(@Nullable StreamDriver driver, BooleanSupplier cancelled) {
        this.driver = driver;
        this.cancelled = cancelled;
    }

    @Override
    public void copy(Buffer from, Buffer to) {
        from.copyAtOnce(to);
    }

    @Override
    public boolean reducesIn(Buffer buffer) {
        return false;
    }

    @Override
    public void reduce(BuiltInOp op, List<Buffer> inputs, Buffer into) {
        Objects.requireNonNull(driver).run(work -> work.reduce(op, inputs, into));
    }

    @Override
    public void set(Flag flag, int value) {
        flag.set(value);
    }

    @Override
    public void await(Flag flag, int value) {
        while (!flag.hasReached(value) && !Thread.currentThread().isInterrupted()) {
            LockSupport.parkNanos(POLL_NANOS);
        }
        if (Thread.currentThread().isInterrupted()) {
            throw new CommAbortedException("its thread was interrupted in a call on a stream");
        }
        if (cancelled.getAsBoolean()) {
            throw new CommAbortedException("the communicator has failed");
        }
    }
}
