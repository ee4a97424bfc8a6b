package io.p2pcomm.internal.cuda.driver;

import io.p2pcomm.CommException;
import java.util.function.IntSupplier;
import jcuda.CudaException;
import jcuda.driver.CUresult;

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

    static void check(String function, IntSupplier call) {
        check(function, result(call));
    }

    static void check(String function, String result) {
        if (!result.equals(SUCCESS)) {
            throw new CommException(function + " failed with " + result);
        }
    }
}
