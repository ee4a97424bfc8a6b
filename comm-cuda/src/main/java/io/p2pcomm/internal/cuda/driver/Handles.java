package io.p2pcomm.internal.cuda.driver;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import jcuda.NativePointerObject;
import jcuda.Pointer;
import jcuda.driver.CUdeviceptr;
import jcuda.driver.CUipcMemHandle;
import jcuda.driver.CUstream;

/** Converts between JCuda's objects and the plain values that they keep in private fields. */
public final class Handles {
    private static final VarHandle VALUE = field(NativePointerObject.class, "nativePointer", long.class);
    private static final VarHandle OFFSET = field(Pointer.class, "byteOffset", long.class);
    private static final VarHandle IPC_BYTES = field(CUipcMemHandle.class, "reserved", byte[].class);

    private Handles() {}

    private static VarHandle field(Class<?> owner, String name, Class<?> type) {
        try {
            return MethodHandles.privateLookupIn(owner, MethodHandles.lookup()).findVarHandle(owner, name, type);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("this version of JCuda has no " + owner.getSimpleName() + "." + name, e);
        }
    }

    public static long value(NativePointerObject handle) {
        return (long) VALUE.get(handle);
    }

    public static long address(Pointer pointer) {
        return value(pointer) + (long) OFFSET.get(pointer);
    }

    /** Serves for host addresses too: JCuda takes a pointer with a value and no buffer for native memory. */
    public static CUdeviceptr pointer(long address) {
        CUdeviceptr pointer = new CUdeviceptr();
        VALUE.set(pointer, address);
        return pointer;
    }

    static CUstream stream(long handle) {
        CUstream stream = new CUstream();
        VALUE.set(stream, handle);
        return stream;
    }

    /** The handle's own array, not a copy. */
    static byte[] bytes(CUipcMemHandle handle) {
        return (byte[]) IPC_BYTES.get(handle);
    }
}
