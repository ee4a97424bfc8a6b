package io.p2pcomm.internal.cuda.driver;

import io.p2pcomm.CommException;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import jcuda.CudaException;
import jcuda.driver.CUresult;
import jcuda.driver.CUstreamCaptureMode;

/**
 * Makes driver calls alike under both values of {@code JCudaDriver.setExceptionsEnabled}, which is the application's to
 * set. Results go by name, since that is all that JCuda's exception carries.
 */
final class DriverCalls {
    static final String SUCCESS = "CUDA_SUCCESS";

    private DriverCalls() {}

    static String result(IntSupplier call) {
        try {
            return CUresult.stringFor(call.getAsInt());
        } catch (CudaException e) {
            return String.valueOf(e.getMessage());
        }
    }

    /**
     * Makes calls in the relaxed capture mode, and puts back this thread's own. In the default mode they would fail while any
     * thread of the process captures a graph, and spoil that capture. The mode belongs to the carrier, as the current
     * context does.
     */
    static <T> T besideCaptures(Supplier<T> calls) {
        try (Arena arena = Arena.ofConfined()) {
            long mode = arena.allocateFrom(ValueLayout.JAVA_INT, CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
                    .address();
            IntSupplier exchange = () -> DriverFunction.EXCHANGE_CAPTURE_MODE.call(mode);
            check(DriverFunction.EXCHANGE_CAPTURE_MODE.symbol, exchange);
            try {
                return calls.get();
            } finally {
                check(DriverFunction.EXCHANGE_CAPTURE_MODE.symbol, exchange);
            }
        }
    }

    static void check(String function, IntSupplier call) {
        check(function, result(call));
    }

    static void check(String function, String result) {
        if (!result.equals(SUCCESS)) {
            throw new CommException(function + " failed with " + result);
        }
    }
}
