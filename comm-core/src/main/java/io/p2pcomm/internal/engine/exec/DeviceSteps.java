package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.ReduceOp;
import io.p2pcomm.internal.device.DeviceWork;
import io.p2pcomm.internal.device.HostDetour;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Incoming;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Local;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Round;
import io.p2pcomm.internal.engine.exec.CompiledSchedule.Spot;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.schedule.Role;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** The copies and reductions of a collective that has a buffer on a device. {@link DeviceWork} decides where each runs. */
final class DeviceSteps {
    private final Devices devices;
    private final HostReducer reducer;
    private final Memory[] buffers;
    private final List<Pending> pending = new ArrayList<>(0);
    private boolean parkedReduced;

    /** Shares the runner's array of buffers by role. */
    DeviceSteps(Devices devices, HostReducer reducer, Memory[] buffers) {
        this.devices = devices;
        this.reducer = reducer;
        this.buffers = buffers;
    }

    /** Where the call's scratch space should be. */
    static Device reductionDevice(Collective call) {
        Buffer result = call.receiveBuffer() == null ? call.sendBuffer() : call.receiveBuffer();
        return result != null && call.reduceOp() instanceof BuiltInOp ? result.device() : Device.CPU;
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
                pending.add(work().copy(left, into));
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

    private boolean isIdle() {
        pending.removeIf(Pending::isDone);
        return pending.isEmpty();
    }

    void settle() {
        pending.forEach(Pending::settle);
        pending.clear();
    }

    private void reduce(Collective call, Memory left, Memory right, Memory into) {
        ReduceOp op = Objects.requireNonNull(call.reduceOp());
        DataType type = call.type();
        HostDetour.HostWork onHost =
                (first, second, result) -> reducer.reduce(op, type, first, 0, second, 0, result, 0, result.bytes());
        pending.add(work().reduce(op, type, left, right, into, onHost));
    }

    private Memory at(Spot spot, long bytes) {
        return buffers[spot.role()].slice(spot.offset(), bytes);
    }

    private DeviceWork work() {
        return devices.work();
    }
}
