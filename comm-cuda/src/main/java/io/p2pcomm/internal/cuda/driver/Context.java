package io.p2pcomm.internal.cuda.driver;

import static io.p2pcomm.internal.cuda.driver.Handles.pointer;

import io.p2pcomm.CommException;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import jcuda.driver.CUcontext;
import jcuda.driver.CUdevice;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUipcMemHandle;
import jcuda.driver.CUipcMem_flags;
import jcuda.driver.JCudaDriver;

/**
 * One hold on a device's primary context, which the CUDA runtime and the libraries above it share. The driver destroys
 * the context, and all that is in it, with the last hold. Any thread may call.
 */
public final class Context implements AutoCloseable {
    public static final int IPC_HANDLE_BYTES = 64;

    private static final ScopedValue<Context> CURRENT = ScopedValue.newInstance();

    private final int ordinal;
    private final CUdevice device;
    private final CUcontext handle = new CUcontext();

    public Context(int ordinal) {
        this.ordinal = ordinal;
        this.device = CudaDriver.device(ordinal);
        changeHolds("cuDevicePrimaryCtxRetain", () -> JCudaDriver.cuDevicePrimaryCtxRetain(handle, device));
    }

    public int ordinal() {
        return ordinal;
    }

    public long handle() {
        return Handles.value(handle);
    }

    public long allocate(long bytes) {
        CUdeviceptr pointer = new CUdeviceptr();
        String result = result(() -> JCudaDriver.cuMemAlloc(pointer, bytes));
        if (!result.equals(DriverCalls.SUCCESS)) {
            throw new CommException("cannot allocate " + bytes + " bytes on cuda:" + ordinal + ": " + result);
        }
        return Handles.address(pointer);
    }

    /** How much of the device's memory no process has taken. */
    public long freeBytes() {
        long[] free = new long[1];
        check("cuMemGetInfo", () -> JCudaDriver.cuMemGetInfo(free, new long[1]));
        return free[0];
    }

    /** Where the memory that is mapped at an address ends. For VMM memory, that is one mapping of its reservation. */
    public long endOfMapping(long address) {
        CUdeviceptr base = new CUdeviceptr();
        long[] bytes = new long[1];
        check("cuMemGetAddressRange", () -> JCudaDriver.cuMemGetAddressRange(base, bytes, pointer(address)));
        return Handles.address(base) + bytes[0];
    }

    public void free(long address) {
        check("cuMemFree", () -> JCudaDriver.cuMemFree(pointer(address)));
    }

    public void pin(long address, long bytes) {
        int flags = JCudaDriver.CU_MEMHOSTREGISTER_PORTABLE | JCudaDriver.CU_MEMHOSTREGISTER_DEVICEMAP;
        check("cuMemHostRegister", () -> JCudaDriver.cuMemHostRegister(pointer(address), bytes, flags));
    }

    /** The address at which this device sees pinned host memory. */
    public long addressOnDevice(long pinned) {
        CUdeviceptr onDevice = new CUdeviceptr();
        check("cuMemHostGetDevicePointer", () -> JCudaDriver.cuMemHostGetDevicePointer(onDevice, pointer(pinned), 0));
        return Handles.address(onDevice);
    }

    public void unpin(long address) {
        check("cuMemHostUnregister", () -> JCudaDriver.cuMemHostUnregister(pointer(address)));
    }

    /** Returns the IPC handle of the whole allocation that begins at {@code base}. */
    public byte[] export(long base) {
        CUipcMemHandle ipc = new CUipcMemHandle();
        check("cuIpcGetMemHandle", () -> JCudaDriver.cuIpcGetMemHandle(ipc, pointer(base)));
        return Handles.bytes(ipc);
    }

    /** Maps another process's allocation and returns its base. The driver counts repeated opens. */
    public long map(byte[] ipcHandle) {
        CUipcMemHandle ipc = new CUipcMemHandle();
        System.arraycopy(ipcHandle, 0, Handles.bytes(ipc), 0, IPC_HANDLE_BYTES);
        CUdeviceptr base = new CUdeviceptr();
        int flags = CUipcMem_flags.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
        check("cuIpcOpenMemHandle", () -> JCudaDriver.cuIpcOpenMemHandle(base, ipc, flags));
        return Handles.address(base);
    }

    public void unmap(long base) {
        check("cuIpcCloseMemHandle", () -> JCudaDriver.cuIpcCloseMemHandle(pointer(base)));
    }

    /**
     * Lets this device read what {@code cuMemAlloc} gave out on another device of this process.
     *
     * @return false where the hardware cannot; the driver then takes copies between the two through the host
     */
    public boolean enablePeerAccess(Context peer) {
        String result = result(() -> JCudaDriver.cuCtxEnablePeerAccess(peer.handle, 0));
        return result.equals(DriverCalls.SUCCESS) || result.equals("CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED");
    }

    CUcontext driverHandle() {
        return handle;
    }

    void check(String function, IntSupplier call) {
        DriverCalls.check(function, result(call));
    }

    void check(DriverFunction function, long... arguments) {
        check(function.symbol, () -> function.call(arguments));
    }

    /**
     * Makes a call with this context current, and puts back the one that was. The call must not wait for a Java lock:
     * the current context belongs to the carrier, which a virtual thread leaves when it blocks.
     */
    String result(IntSupplier call) {
        return CURRENT.isBound() && CURRENT.get() == this
                ? DriverCalls.result(call)
                : asCurrent(() -> DriverCalls.result(call));
    }

    /** Makes this context current once for a whole series of calls, but not on a virtual thread, which may change carriers. */
    public <T> T whileCurrent(Supplier<T> calls) {
        return Thread.currentThread().isVirtual()
                ? calls.get()
                : asCurrent(() -> ScopedValue.where(CURRENT, this).call(calls::get));
    }

    private <T> T asCurrent(Supplier<T> calls) {
        DriverCalls.check("cuCtxPushCurrent", () -> JCudaDriver.cuCtxPushCurrent(handle));
        try {
            return DriverCalls.besideCaptures(calls);
        } finally {
            DriverCalls.check("cuCtxPopCurrent", () -> JCudaDriver.cuCtxPopCurrent(new CUcontext()));
        }
    }

    /** The first hold makes the context and the last destroys it, and both touch device memory. */
    private static void changeHolds(String function, IntSupplier call) {
        DriverCalls.check(function, DriverCalls.besideCaptures(() -> DriverCalls.result(call)));
    }

    @Override
    public void close() {
        changeHolds("cuDevicePrimaryCtxRelease", () -> JCudaDriver.cuDevicePrimaryCtxRelease(device));
    }
}
