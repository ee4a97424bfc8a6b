package io.p2pcomm.internal.device;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.device.HostDetour.HostWork;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * Copies and reduces equally long runs of memory, wherever each of them lies. The device does the work where it can,
 * and a {@link HostDetour} otherwise. No method waits, and all need the rank's lock.
 */
public final class DeviceWork implements AutoCloseable {
    private final DeviceQueue queue;
    private final HostDetour detour;

    public DeviceWork(DeviceQueue queue) {
        this.queue = queue;
        this.detour = new HostDetour(queue);
    }

    public Pending copy(Memory from, Memory into) {
        if (!from.isDevice() && !into.isDevice()) {
            Memory.copy(from, 0, into, 0, into.bytes());
            return Pending.DONE;
        }
        if (!from.suitsDriver() || !into.suitsDriver()) {
            return detour.start(from, Memory.EMPTY, into, (source, _, target) -> copy(source, target));
        }
        return into.bytes() == 0 ? Pending.DONE : queue.copy(from, 0, into, 0, into.bytes());
    }

    /** Starts {@code into = left op right}. {@code onHost} is the same reduction, for where no kernel can do it. */
    public Pending reduce(
            ReduceOp op, int halvings, DataType type, Memory left, Memory right, Memory into, HostWork onHost) {
        if (op instanceof BuiltInOp builtIn && kernelReaches(left, right, into)) {
            return byKernelIfAny(
                    into.location(),
                    () -> PiecewiseWork.start(
                            left, right, into, (a, b, result) -> queue.reduce(builtIn, halvings, type, a, b, result)),
                    () -> onHost(left, right, into, onHost));
        }
        return onHost(left, right, into, onHost);
    }

    /** Starts dividing floats on a device in place. {@code onHost} is the same division, of its left operand. */
    public Pending divide(DataType type, Memory values, float divisor, HostWork onHost) {
        Supplier<Pending> byHost = () -> onHost(values, Memory.EMPTY, values, onHost);
        return byKernelIfAny(
                values.location(),
                () -> PiecewiseWork.start(values, values, values, (run, _, _) -> queue.divide(type, run, divisor)),
                byHost);
    }

    /** See {@link Accelerator#reduce}. */
    private static boolean kernelReaches(Memory left, Memory right, Memory into) {
        Device device = into.location();
        return device.isCuda()
                && (left.location().equals(device) || right.location().equals(device))
                && left.suitsDriver()
                && right.suitsDriver();
    }

    private Pending byKernelIfAny(Device device, Supplier<Pending> byKernel, Supplier<Pending> byHost) {
        CompletableFuture<Boolean> hasKernels = queue.hasKernels(device);
        return DeferredWork.after(hasKernels, () -> DeviceQueue.resultOf(hasKernels) ? byKernel.get() : byHost.get());
    }

    private Pending onHost(Memory left, Memory right, Memory into, HostWork arithmetic) {
        if (left.isDevice() || right.isDevice() || into.isDevice()) {
            return detour.start(left, right, into, arithmetic);
        }
        if (into.bytes() > 0) {
            arithmetic.apply(left, right, into);
        }
        return Pending.DONE;
    }

    @Override
    public void close() {
        detour.close();
    }
}
