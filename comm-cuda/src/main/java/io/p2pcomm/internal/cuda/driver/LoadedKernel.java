package io.p2pcomm.internal.cuda.driver;

import jcuda.Pointer;
import jcuda.driver.CUfunction;
import jcuda.driver.CUmodule;
import jcuda.driver.JCudaDriver;

/** A module of one function, compiled from PTX by the driver, whose parameters are all 64 bits wide. */
public final class LoadedKernel {
    private final Context context;
    private final CUmodule module = new CUmodule();
    private final CUfunction function = new CUfunction();

    public LoadedKernel(Context context, String name, String ptx) {
        this.context = context;
        context.check("cuModuleLoadData", () -> JCudaDriver.cuModuleLoadData(module, ptx));
        String result = context.result(() -> JCudaDriver.cuModuleGetFunction(function, module, name));
        if (!result.equals(DriverCalls.SUCCESS)) {
            unload();
            DriverCalls.check("cuModuleGetFunction", result);
        }
    }

    public void launch(Stream stream, int blocks, int threadsPerBlock, long... arguments) {
        Pointer[] each = new Pointer[arguments.length];
        for (int i = 0; i < each.length; i++) {
            each[i] = Pointer.to(new long[] {arguments[i]});
        }
        context.check(
                "cuLaunchKernel",
                () -> JCudaDriver.cuLaunchKernel(
                        function, blocks, 1, 1, threadsPerBlock, 1, 1, 0, stream.handle(), Pointer.to(each), null));
    }

    public void unload() {
        context.check("cuModuleUnload", () -> JCudaDriver.cuModuleUnload(module));
    }
}
