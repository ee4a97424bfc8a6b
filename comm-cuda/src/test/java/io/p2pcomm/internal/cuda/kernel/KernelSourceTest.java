package io.p2pcomm.internal.cuda.kernel;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.DataType;
import io.p2pcomm.cuda.TestDriver;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KernelSourceTest {
    @Test
    void everyKernelAssemblesWithoutAWarning(@TempDir Path folder) throws Exception {
        assumeTrue(TestDriver.isInstalled("ptxas"), "ptxas is not on the PATH");
        List<KernelSource> kernels = new ArrayList<>();
        for (DataType type : DataType.values()) {
            for (BuiltInOp op : BuiltInOp.values()) {
                if (op.accepts(type)) {
                    kernels.add(KernelSource.reduction(op, type));
                }
            }
            if (type.isFloatingPoint()) {
                kernels.add(KernelSource.division(type));
            }
        }
        // As one module, under the first one's header, to start ptxas only once.
        StringBuilder module = new StringBuilder();
        for (KernelSource kernel : kernels) {
            module.append(
                    kernel.ptx().substring(module.isEmpty() ? 0 : kernel.ptx().indexOf(".visible")));
        }
        Path ptx = Files.writeString(folder.resolve("kernels.ptx"), module);
        String cubin = folder.resolve("kernels.cubin").toString();

        assertEquals("", TestDriver.run("ptxas", "--gpu-name=sm_80", "--warn-on-spills", "-o", cubin, ptx.toString()));
    }
}
