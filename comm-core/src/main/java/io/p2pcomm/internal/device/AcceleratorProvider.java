package io.p2pcomm.internal.device;

/** The service that comm-cuda provides. */
public interface AcceleratorProvider {
    /**
     * Opens the GPUs for one rank, whose own is number {@code localRank} modulo their count.
     *
     * @throws io.p2pcomm.CommException if there is no driver or no device, with the reason in one line
     */
    Accelerator open(int localRank);
}
