package io.p2pcomm.internal.cuda;

import io.p2pcomm.internal.cuda.driver.CudaDriver;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.device.AcceleratorProvider;

/** The entry by which comm-core finds this module. */
public final class CudaProvider implements AcceleratorProvider {
    @Override
    public Accelerator open(int localRank) {
        int deviceCount = CudaDriver.start();
        return new CudaAccelerator(localRank % deviceCount, deviceCount);
    }
}
