package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.device.DeviceWork;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Incoming;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Local;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Round;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Spot;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.Receive;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.HostReducer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The copies and reductions of a collective that has a buffer on a device. {@link DeviceWork} decides where each runs. */
final class DeviceSteps {
    private final Devices devices;
    private final HostReducer reducer;
    private final Mishaps mishaps;
    private final Memory[] buffers;
    private final List<Pending> pending = new ArrayList<>(0);

    /** Shares the runner's array of buffers by role. */
    DeviceSteps(Devices devices, HostReducer reducer, Mishaps mishaps, Memory[] buffers) {
        this.mishaps = mishaps;
        this.devices = devices;
        this.reducer = reducer;
        this.buffers = buffers;
    }

    /** Where the call's scratch space should be. */
    static Device reductionDevice(Collective call) {
        Buffer result = call.receiveBuffer() == null ? call.sendBuffer() : call.receiveBuffer();
        return result != null && call.reduceOp() instanceof BuiltInOp ? result.device() : Device.CPU;
    }

    /** How a message is reduced as it arrives; null if it is not, or the host can do it out of the link's memory. */
    Receive.@Nullable DeviceFold foldFor(Collective call, Incoming in) {
        if (in.local() == null) {
            return null;
        }
        Memory local = at(in.local(), in.bytes());
        Memory into = at(in.into(), in.bytes());
        if (!local.isDevice() && !into.isDevice()) {
            return null;
        }
        return new Receive.DeviceFold() {
            @Override
            public Device reader() {
                return (into.isDevice() ? into : local).location();
            }

            @Override
            public Pending start(Memory part, long offset) {
                Memory own = local.slice(offset, part.bytes());
                Memory result = into.slice(offset, part.bytes());
                return reduce(call, in.halvings(), in.first() ? part : own, in.first() ? own : part, result);
            }
        };
    }

    void beginRound(Collective call, Round round) {
        for (Local local : round.locals()) {
            Memory left = at(local.left(), local.bytes());
            Memory into = at(local.into(), local.bytes());
            if (local.right() == null) {
                pending.add(work().copy(left, into));
            } else {
                pending.add(reduce(call, local.halvings(), left, at(local.right(), local.bytes()), into));
            }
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

    /** The operator may run in the middle of a link's work, or of another group's, which it must not break off. */
    private Pending reduce(Collective call, int halvings, Memory left, Memory right, Memory into) {
        ReduceOp op = Objects.requireNonNull(call.reduceOp());
        DataType type = call.type();
        return work().reduce(op, halvings, type, left, right, into, (first, second, result) -> {
            try {
                reducer.reduce(op, halvings, type, first, 0, second, 0, result, 0, result.bytes());
            } catch (RuntimeException | Error thrown) {
                mishaps.onOperatorFailed(thrown);
            }
        });
    }

    private Memory at(Spot spot, long bytes) {
        return buffers[spot.role()].slice(spot.offset(), bytes);
    }

    private DeviceWork work() {
        return devices.work();
    }
}
