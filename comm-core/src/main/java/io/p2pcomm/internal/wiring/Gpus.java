package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.Device;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.device.AcceleratorProvider;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.util.Locale;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Opens a rank's GPUs, or settles for CPU-only mode. */
final class Gpus {
    private Gpus() {}

    static Devices open(Cuda mode, int localRank, @Nullable SharedHeap heap) {
        String whyNot = "CUDA is turned off";
        if (mode != Cuda.OFF) {
            try {
                Accelerator accelerator = ServiceLoader.load(AcceleratorProvider.class, Gpus.class.getClassLoader())
                        .findFirst()
                        .orElseThrow(() -> new CommException("comm-cuda is not on the class path"))
                        .open(localRank);
                return new Devices(accelerator, accelerator.describe(), mode == Cuda.IPC, heap);
            } catch (CommException e) {
                whyNot = String.valueOf(e.getMessage());
                if (mode != Cuda.AUTO) {
                    throw new CommException(
                            "P2PCOMM_CUDA=" + mode.name().toLowerCase(Locale.ROOT) + " was asked for, but " + whyNot,
                            e);
                }
            }
        }
        LoggerFactory.getLogger(Gpus.class).info("CPU-only mode: {}", whyNot);
        return new Devices(null, whyNot, false, heap);
    }

    static Device deviceOf(Devices devices) {
        return devices.isPresent() ? devices.accelerator().device() : Device.CPU;
    }
}
