package io.p2pcomm.internal.engine;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.engine.Program.Incoming;
import io.p2pcomm.internal.engine.Program.Local;
import io.p2pcomm.internal.engine.Program.Round;
import io.p2pcomm.internal.engine.Program.Spot;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.staging.DeviceStaging;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.schedule.Role;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The copies and reductions of a collective that has a buffer on a device. A reduction runs as a kernel if all its
 * operands are on one GPU and the operator is built in; otherwise it passes through pinned memory a chunk at a time.
 */
final class DeviceSteps {
    private final Engine engine;
    private final Memory[] buffers;
    private final List<Pending> pending = new ArrayList<>(0);
    private boolean parkedReduced;

    /** Shares the runner's array of buffers by role. */
    DeviceSteps(Engine engine, Memory[] buffers) {
        this.engine = engine;
        this.buffers = buffers;
    }

    /** Where the call's scratch space should be. */
    Device reductionDevice(Collective call) {
        Buffer first = call.send == null ? call.recv : call.send;
        if (!call.onDevice || first == null || !first.device().isCuda() || !(call.reduceOp instanceof BuiltInOp)) {
            return Device.CPU;
        }
        Device device = first.device();
        boolean together = call.recv == null || call.recv.device().equals(device);
        return together && accelerator().hasKernels(device) ? device : Device.CPU;
    }

    /** Whether a message has to wait in scratch space, as it cannot be reduced on its way out of the link. */
    boolean parks(Incoming in) {
        return in.local() != null
                && (buffers[in.local().role()].isDevice() || buffers[in.into().role()].isDevice());
    }

    void beginRound(Collective call, Round round) {
        parkedReduced = false;
        for (Local local : round.locals()) {
            Memory left = at(local.left(), local.bytes());
            Memory into = at(local.into(), local.bytes());
            if (local.right() == null) {
                copy(left, into);
            } else {
                reduce(call, left, at(local.right(), local.bytes()), into);
            }
        }
    }

    /** Called once the round's messages are complete, until it returns true. */
    @SuppressWarnings("EnumOrdinal") // Roles index the buffers.
    boolean finishRound(Collective call, Round round, long parkingStart) {
        if (!parkedReduced) {
            parkedReduced = true;
            for (Incoming in : round.receives()) {
                if (parks(in)) {
                    Memory parked = buffers[Role.SCRATCH.ordinal()].slice(parkingStart + in.parking(), in.bytes());
                    Memory local = at(Objects.requireNonNull(in.local()), in.bytes());
                    reduce(call, in.first() ? parked : local, in.first() ? local : parked, at(in.into(), in.bytes()));
                }
            }
        }
        return isIdle();
    }

    /** Divides floats anywhere, the host included. */
    void divide(DataType type, Memory values, int divisor) {
        if (values.bytes() == 0) {
            return;
        }
        if (!values.isDevice()) {
            engine.reducer.divide(type, values, 0, values.bytes(), divisor);
        } else if (hasKernelsFor(values, values, values)) {
            pending.add(accelerator().divide(type, values, divisor));
        } else {
            inChunks(values.bytes(), (at, bytes) -> {
                Memory chunk = onHost(values.slice(at, bytes), 0);
                engine.reducer.divide(type, chunk, 0, bytes, divisor);
                accelerator().copy(chunk, 0, values, at, bytes).await();
            });
        }
    }

    boolean isIdle() {
        pending.removeIf(Pending::isDone);
        return pending.isEmpty();
    }

    void settle() {
        pending.forEach(Pending::settle);
        pending.clear();
    }

    private void copy(Memory from, Memory into) {
        if (from.bytes() == 0) {
            return;
        }
        DeviceMemory device = from.isDevice() ? from.device() : into.device();
        if (device == null) {
            Memory.copy(from, 0, into, 0, from.bytes());
        } else if (from.array() == null && into.array() == null) {
            pending.add(accelerator().copy(from, 0, into, 0, from.bytes()));
        } else {
            inChunks(from.bytes(), (at, bytes) -> store(onHost(from.slice(at, bytes), 0), into.slice(at, bytes)));
        }
    }

    private void reduce(Collective call, Memory left, Memory right, Memory into) {
        ReduceOp op = Objects.requireNonNull(call.reduceOp);
        if (into.bytes() > 0 && op instanceof BuiltInOp builtIn && hasKernelsFor(left, right, into)) {
            pending.add(accelerator().reduce(builtIn, call.type, left, right, into));
            return;
        }
        inChunks(into.bytes(), (at, bytes) -> {
            Memory hostLeft = onHost(left.slice(at, bytes), 0);
            Memory hostRight = onHost(right.slice(at, bytes), 1);
            Memory result = into.isDevice() ? workspace(0, bytes) : into.slice(at, bytes);
            engine.reducer.reduce(op, call.type, hostLeft, 0, hostRight, 0, result, 0, bytes);
            if (into.isDevice()) {
                store(result, into.slice(at, bytes));
            }
        });
    }

    private boolean hasKernelsFor(Memory left, Memory right, Memory into) {
        Device device = deviceOf(into);
        return device != null
                && device.equals(deviceOf(left))
                && device.equals(deviceOf(right))
                && accelerator().hasKernels(device);
    }

    private static @Nullable Device deviceOf(Memory memory) {
        DeviceMemory device = memory.device();
        return device == null ? null : device.device();
    }

    /** Returns a chunk as it is, or its copy in a workspace. */
    private Memory onHost(Memory chunk, int workspace) {
        if (!chunk.isDevice()) {
            return chunk;
        }
        Memory pinned = workspace(workspace, chunk.bytes());
        accelerator().copy(chunk, 0, pinned, 0, chunk.bytes()).await();
        return pinned;
    }

    private void store(Memory host, Memory into) {
        if (!into.isDevice()) {
            Memory.copy(host, 0, into, 0, host.bytes());
        } else if (host.isNative()) {
            accelerator().copy(host, 0, into, 0, host.bytes()).await();
        } else {
            Memory pinned = workspace(0, host.bytes());
            Memory.copy(host, 0, pinned, 0, host.bytes());
            store(pinned, into);
        }
    }

    private Memory workspace(int index, long bytes) {
        return engine.devices.staging().workspace(index).slice(0, bytes);
    }

    private Memory at(Spot spot, long bytes) {
        return buffers[spot.role()].slice(spot.offset(), bytes);
    }

    private Accelerator accelerator() {
        return engine.devices.accelerator();
    }

    private static void inChunks(long total, ChunkAction action) {
        for (long at = 0; at < total; at += DeviceStaging.WORKSPACE_BYTES) {
            action.run(at, Math.min(DeviceStaging.WORKSPACE_BYTES, total - at));
        }
    }

    @FunctionalInterface
    private interface ChunkAction {
        void run(long offset, long bytes);
    }
}
