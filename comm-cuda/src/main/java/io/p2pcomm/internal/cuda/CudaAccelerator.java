package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sends each piece of work to the device that it concerns. A device gets a context only once it has work. */
final class CudaAccelerator implements Accelerator {
    private static final Logger LOG = LoggerFactory.getLogger(CudaAccelerator.class);

    private final Device own;
    private final int deviceCount;
    private final Map<Device, Gpu> gpus = new HashMap<>();
    private final Set<Long> pinned = new HashSet<>();
    private boolean warnedOfPinning;
    private boolean closed;

    CudaAccelerator(int ordinal, int deviceCount) {
        this.own = Device.cuda(ordinal);
        this.deviceCount = deviceCount;
        // A device that refuses a context (taken in exclusive mode, or out of memory) has to show at once.
        gpu(own);
    }

    @Override
    public Device device() {
        return own;
    }

    @Override
    public String describe() {
        return own + " (" + CudaDriver.deviceName(own.ordinal()) + ", CUDA " + CudaDriver.version() + ")";
    }

    @Override
    public DeviceMemory allocate(Device device, long bytes) {
        if (!device.isCuda() || device.ordinal() >= deviceCount) {
            throw new IllegalArgumentException(
                    "cannot allocate on " + device + ": this process sees " + deviceCount + " CUDA device(s)");
        }
        return CudaMemory.allocate(device, bytes);
    }

    @Override
    public void pin(Memory host) {
        try {
            gpu(own).context().pin(host.address(), host.bytes());
            pinned.add(host.address());
        } catch (CommException e) {
            // Copies to and from pageable memory are right too; they only stop overlapping.
            if (!warnedOfPinning) {
                warnedOfPinning = true;
                LOG.warn("staging through pageable memory, which is slower: {}", e.getMessage());
            }
        }
    }

    @Override
    public void unpin(Memory host) {
        if (pinned.remove(host.address())) {
            gpu(own).context().unpin(host.address());
        }
    }

    @Override
    public Pending copy(Memory from, long fromOffset, Memory to, long toOffset, long bytes) {
        Objects.checkFromIndexSize(fromOffset, bytes, from.bytes());
        Objects.checkFromIndexSize(toOffset, bytes, to.bytes());
        if (from.array() != null || to.array() != null) {
            throw new IllegalArgumentException("a device cannot copy a Java array asynchronously");
        }
        if (bytes == 0) {
            return Pending.DONE;
        }
        // The destination pulls, but a peer's memory is mapped only in the context that opened it.
        boolean sourceCopies = !to.isDevice() || (from.device() instanceof CudaMemory source && source.isMapped());
        return gpu(sourceCopies ? from : to)
                .copy(from.address() + fromOffset, from.isDevice(), to.address() + toOffset, to.isDevice(), bytes);
    }

    @Override
    public boolean hasKernels(Device device) {
        return gpu(device).hasKernels();
    }

    @Override
    public Pending reduce(BuiltInOp op, DataType type, Memory left, Memory right, Memory into) {
        if (into.bytes() == 0) {
            return Pending.DONE;
        }
        for (Memory operand : List.of(left, right)) {
            if (operand.bytes() != into.bytes() || !deviceOf(operand).equals(deviceOf(into))) {
                throw new IllegalArgumentException("a kernel's operands must be equally long and on one device");
            }
        }
        return gpu(into).reduce(op, type, left.address(), right.address(), into.address(), into.bytes());
    }

    @Override
    public Pending divide(DataType type, Memory values, int divisor) {
        return values.bytes() == 0 ? Pending.DONE : gpu(values).divide(type, values.address(), values.bytes(), divisor);
    }

    @Override
    public byte[] export(DeviceMemory memory) {
        return MemoryHandle.of((CudaMemory) memory).encode();
    }

    @Override
    public DeviceMemory open(byte[] handle) {
        return MemoryHandle.decode(handle).open(gpu(own).context());
    }

    private static Device deviceOf(Memory memory) {
        return Objects.requireNonNull(memory.device(), "not device memory").device();
    }

    private Gpu gpu(Memory memory) {
        return gpu(deviceOf(memory));
    }

    private Gpu gpu(Device device) {
        if (closed) {
            throw new CommException("the communicator has given up its GPUs");
        }
        return gpus.computeIfAbsent(device, _ -> new Gpu(device.ordinal()));
    }

    @Override
    public void close() {
        closed = true;
        List<Runnable> steps = new ArrayList<>();
        gpus.values().forEach(gpu -> steps.add(gpu::close));
        gpus.clear();
        Cleanup.runAll(steps);
    }
}
