package io.p2pcomm.internal.cuda.kernel;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.DataType;
import io.p2pcomm.cuda.TestDriver;
import io.p2pcomm.internal.reduce.BuiltInOp;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KernelSourceTest {
    @Test
    void everyKernelAssemblesWithoutAWarning(@TempDir Path folder) throws Exception {
        assumeTrue(TestDriver.isInstalled("ptxas"), "ptxas is not on the PATH");
        List<KernelSource> kernels = new ArrayList<>(List.of(CopySource.write()));
        for (DataType type : DataType.values()) {
            for (BuiltInOp op : BuiltInOp.values()) {
                if (op.accepts(type)) {
                    kernels.add(KernelSource.reduction(op, type, 2, false));
                }
            }
            if (type.isFloatingPoint()) {
                kernels.add(KernelSource.reduction(BuiltInOp.SUM, type, 1, true));
                kernels.add(KernelSource.reduction(BuiltInOp.AVG, type, Kernels.MAX_INPUTS, true));
                Arrays.stream(DataType.values())
                        .filter(to -> to != type && to.isFloatingPoint())
                        .forEach(to -> kernels.add(KernelSource.conversion(type, to)));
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
