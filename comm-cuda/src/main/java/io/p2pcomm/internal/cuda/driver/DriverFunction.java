package io.p2pcomm.internal.cuda.driver;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Collections;
import jcuda.driver.CUresult;
import org.jspecify.annotations.Nullable;

/**
 * The driver's functions that are called without JCuda, on native memory.
 *
 * <p>JCuda pins a Java array for the whole of a call that takes one, and most collectors then stop every thread at the next
 * collection until the call returns. Any call can block behind a stream that only one of those threads would release. JCuda
 * also lacks a working {@code cuStreamBatchMemOp}.
 */
@SuppressWarnings({"restricted", "ImmutableEnumChecker"}) // A function's address never changes.
enum DriverFunction {
    BATCH_MEMORY_OPERATIONS("cuStreamBatchMemOp_v2"),
    EXCHANGE_CAPTURE_MODE("cuThreadExchangeStreamCaptureMode"),
    GET_DEVICE_NAME("cuDeviceGetName"),
    GET_FUNCTION("cuModuleGetFunction"),
    GET_POINTER_ATTRIBUTE("cuPointerGetAttribute"),
    LAUNCH_KERNEL("cuLaunchKernel"),
    LOAD_MODULE("cuModuleLoadData"),
    UNLOAD_MODULE("cuModuleUnload");

    /** As many as {@code cuLaunchKernel} takes. */
    private static final int ARGUMENTS = 11;

    /**
     * Linking takes milliseconds for each signature, so one serves all. On Linux every integer or pointer argument has a
     * 64-bit place of its own, and a function ignores the places past its last.
     */
    private static final MethodHandle CALL = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(
                    JAVA_INT, Collections.nCopies(ARGUMENTS, JAVA_LONG).toArray(MemoryLayout[]::new)));

    final String symbol;

    /** Null if the driver is too old to have it. */
    private final @Nullable MemorySegment address;

    DriverFunction(String symbol) {
        this.symbol = symbol;
        this.address = SymbolLookup.libraryLookup("libcuda.so.1", Arena.global())
                .find(symbol)
                .orElse(null);
    }

    /** Returns the {@code CUresult}. */
    int call(long... arguments) {
        if (address == null) {
            return CUresult.CUDA_ERROR_NOT_SUPPORTED;
        }
        long[] a = Arrays.copyOf(arguments, ARGUMENTS);
        try {
            return (int) CALL.invokeExact(address, a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
        } catch (RuntimeException | Error unchecked) {
            throw unchecked;
        } catch (Throwable checked) {
            throw new AssertionError(symbol, checked);
        }
    }
}
