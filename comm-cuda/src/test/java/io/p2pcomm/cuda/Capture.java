package io.p2pcomm.cuda;

import static io.p2pcomm.cuda.Application.ok;

import jcuda.driver.CUgraph;
import jcuda.driver.CUstream;
import jcuda.driver.CUstreamCaptureMode;
import jcuda.driver.JCudaDriver;

/** A graph capture in the global mode, which is the frameworks' default. Closing fails if anything has spoilt it. */
final class Capture implements AutoCloseable {
    private final CUstream stream;

    Capture(CUstream stream) {
        this.stream = stream;
        ok(JCudaDriver.cuStreamBeginCapture(stream, CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL));
    }

    @Override
    public void close() {
        CUgraph graph = new CUgraph();
        ok(JCudaDriver.cuStreamEndCapture(stream, graph));
        ok(JCudaDriver.cuGraphDestroy(graph));
    }
}
