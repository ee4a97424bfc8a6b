package io.p2pcomm.internal.cuda;

import io.p2pcomm.CommException;
import io.p2pcomm.DataType;
import io.p2pcomm.Device;
import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.cuda.driver.Stream;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.device.StreamDriver;
import io.p2pcomm.internal.memory.DeviceMemory;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Sends each piece of work to the device that it concerns. A device gets a context only once it has work. */
final class CudaAccelerator implements Accelerator {
    private static final Logger LOG = LoggerFactory.getLogger(CudaAccelerator.class);

    private final Device own;
    private final int deviceCount;

    /** Read by any thread. Entries are added and removed under this object's monitor. */
    private final Map<Device, Gpu> gpus = new ConcurrentHashMap<>();

    /** The device through which each address was pinned. */
    private final Map<Long, Gpu> pinned = new HashMap<>();

    private boolean warnedOfPinning;
    private boolean closed;

    CudaAccelerator(int ordinal, int deviceCount) {
        this.own = Device.cuda(ordinal);
        this.deviceCount = deviceCount;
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
    public List<String> deviceIds() {
        return IntStream.range(0, deviceCount).mapToObj(CudaDriver::deviceId).toList();
    }

    @Override
    public void start(Device device) {
        gpu(device);
    }

    @Override
    public DeviceMemory allocate(Device device, long bytes) {
        if (!device.isCuda() || device.ordinal() >= deviceCount) {
            throw new IllegalArgumentException(
                    "cannot allocate on " + device + ": this process sees " + deviceCount + " CUDA device(s)");
        }
        start(device);
        return CudaMemory.allocate(device, bytes);
    }

    @Override
    public long freeBytes(Device device) {
        return gpu(device).context().freeBytes();
    }

    @Override
    public boolean pin(Memory host) {
        try {
            Gpu any = gpus.values().stream().findAny().orElseGet(() -> gpu(own));
            any.context().pin(host.address(), host.bytes());
            pinned.put(host.address(), any);
            return true;
        } catch (CommException e) {
            if (!warnedOfPinning) {
                warnedOfPinning = true;
                LOG.warn("staging through pageable memory, which is slower: {}", e.getMessage());
            }
            return false;
        }
    }

    @Override
    public void unpin(Memory host) {
        Gpu gpu = pinned.remove(host.address());
        if (gpu != null) {
            gpu.context().unpin(host.address());
        }
    }

    @Override
    public Pending copy(Memory from, long fromOffset, Memory to, long toOffset, long bytes) {
        Objects.checkFromIndexSize(fromOffset, bytes, from.bytes());
        Objects.checkFromIndexSize(toOffset, bytes, to.bytes());
        if (!from.suitsDriver() || !to.suitsDriver()) {
            throw new IllegalArgumentException("a device cannot copy a Java array or a mapped file asynchronously");
        }
        if (bytes == 0) {
            return Pending.DONE;
        }
        if (from.isDevice() && to.isDevice() && !from.location().equals(to.location())) {
            return gpu(to).copyFrom(gpu(from), from.address() + fromOffset, to.address() + toOffset, bytes);
        }
        return gpu(to.isDevice() ? to : from)
                .copy(from.address() + fromOffset, from.isDevice(), to.address() + toOffset, to.isDevice(), bytes);
    }

    @Override
    public boolean hasKernels(Device device) {
        return gpu(device).hasKernels();
    }

    @Override
    public void compile(Device device, @Nullable BuiltInOp op, DataType type) {
        gpu(device).compile(op, type);
    }

    @Override
    public Pending reduce(BuiltInOp op, int halvings, DataType type, Memory left, Memory right, Memory into) {
        if (into.bytes() == 0) {
            return Pending.DONE;
        }
        boolean leftIsFar = !left.location().equals(into.location());
        Memory near = leftIsFar ? right : left;
        Memory other = leftIsFar ? left : right;
        if (left.bytes() != into.bytes() || right.bytes() != into.bytes()) {
            throw new IllegalArgumentException("a kernel's operands must be equally long");
        }
        if (!into.isDevice() || !near.location().equals(into.location()) || !other.suitsDriver()) {
            throw new IllegalArgumentException(
                    "a kernel needs one operand on the result's device, and no Java array or mapped file");
        }
        if (other.location().equals(into.location())) {
            return gpu(into).reduce(op, halvings, type, left.address(), right.address(), into.address(), into.bytes());
        }
        Gpu source = other.isDevice() ? gpu(other) : null;
        return gpu(into).fetchAndReduce(op, halvings, type, near.address(), source, other.address(), leftIsFar, into);
    }

    @Override
    public Pending divide(DataType type, Memory values, float divisor) {
        return values.bytes() == 0 ? Pending.DONE : gpu(values).divide(type, values.address(), values.bytes(), divisor);
    }

    @Override
    public byte[] export(DeviceMemory memory) {
        return gpu(memory.device()).export((CudaMemory) memory);
    }

    @Override
    public DeviceMemory open(byte[] handle, Device reader) {
        return gpu(reader).open(handle);
    }

    @Override
    public boolean inspectStream(long stream, Device device) {
        Stream.refusePerThread(stream);
        if (isUnused(stream, device)) {
            return true;
        }
        Context context = gpu(device).context();
        Stream callers = Stream.existing(context, stream);
        try {
            return context.whileCurrent(() -> {
                callers.refuseIfCaptured();
                return callers.isOfItsContext();
            });
        } catch (CommException e) {
            throw new IllegalArgumentException(
                    "stream 0x" + Long.toHexString(stream) + " cannot be used: " + e.getMessage(), e);
        }
    }

    @Override
    public void awaitStream(long stream, Device device) {
        if (!isUnused(stream, device)) {
            Stream.existing(gpu(device).context(), stream).await();
        }
    }

    /** Asking about such a stream would take a context, which a job on host buffers has no use for. */
    private boolean isUnused(long stream, Device device) {
        return Stream.isDefault(stream) && !gpus.containsKey(device) && !CudaDriver.hasContext(device.ordinal());
    }

    @Override
    public StreamDriver openStreamDriver(Device device) {
        return new CudaStreamDriver(device);
    }

    @Override
    public void awaitWork() {
        gpus.values().forEach(Gpu::awaitWork);
    }

    private Gpu gpu(Memory memory) {
        return gpu(memory.location());
    }

    private Gpu gpu(Device device) {
        Gpu gpu = gpus.get(device);
        return gpu != null ? gpu : startGpu(device);
    }

    private synchronized Gpu startGpu(Device device) {
        if (closed) {
            throw new CommException("the communicator has given up its GPUs");
        }
        return gpus.computeIfAbsent(device, _ -> new Gpu(device.ordinal()));
    }

    @Override
    public synchronized void close() {
        closed = true;
        List<Runnable> steps = new ArrayList<>();
        gpus.values().forEach(gpu -> steps.add(gpu::close));
        gpus.clear();
        Cleanup.runAll(steps);
    }
}
