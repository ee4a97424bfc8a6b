package io.p2pcomm.internal.device;

/** The service that comm-cuda provides. */
public interface AcceleratorProvider {
    /**
     * Opens the GPUs for one rank, whose own is number {@code localRank} modulo their count. It loads and
     * initialises the driver, but takes no context.
     *
     * @throws NoGpuException if the machine has no driver or no device
     * @throws io.p2pcomm.CommException if it has a driver that does not start, with the reason in one line
     */
    Accelerator open(int localRank);
}
