import org.jspecify.annotations.NullMarked;

/** NVIDIA GPUs for P2PComm. A communicator finds this module by itself; {@code io.p2pcomm.cuda} wraps device memory. */
@NullMarked
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"}) // JCuda declares no module.
module io.p2pcomm.cuda {
    requires transitive io.p2pcomm;
    requires transitive jcuda;
    requires org.slf4j;

    exports io.p2pcomm.cuda;

    provides io.p2pcomm.internal.device.AcceleratorProvider with
            io.p2pcomm.internal.cuda.CudaProvider;
}
