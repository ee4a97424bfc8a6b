package io.p2pcomm.internal.wiring;

import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.Device;
import io.p2pcomm.internal.bootstrap.config.Settings;
import io.p2pcomm.internal.device.Accelerator;
import io.p2pcomm.internal.device.AcceleratorProvider;
import io.p2pcomm.internal.device.NoGpuException;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.transport.shm.SharedHeap;
import java.util.Locale;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.event.Level;

/** Opens a rank's GPUs, or settles for CPU-only mode. */
final class Gpus {
    private static final Logger LOG = LoggerFactory.getLogger(Gpus.class);

    private Gpus() {}

    /** Under {@code auto} this starts the driver but takes no context, which a job on host buffers never needs. */
    static Devices open(Settings settings, int localRank, @Nullable SharedHeap heap, Runnable wakeProgress) {
        Cuda mode = settings.cuda();
        if (mode == Cuda.OFF) {
            return none(Level.INFO, "CUDA is turned off");
        }
        Accelerator accelerator;
        try {
            accelerator = ServiceLoader.load(AcceleratorProvider.class, Gpus.class.getClassLoader())
                    .findFirst()
                    .orElseThrow(() -> new NoGpuException("comm-cuda is not on the class path"))
                    .open(settings.device().map(Device::ordinal).orElse(localRank));
        } catch (CommException e) {
            if (mode != Cuda.AUTO) {
                throw unmet(mode, e);
            }
            boolean expected = e instanceof NoGpuException && settings.device().isEmpty();
            return none(expected ? Level.INFO : Level.WARN, String.valueOf(e.getMessage()));
        }
        Device chosen = settings.device().orElse(accelerator.device());
        if (!chosen.equals(accelerator.device())) {
            throw new CommException("P2PCOMM_DEVICE asks for " + chosen + ", but this process sees "
                    + accelerator.deviceIds().size() + " CUDA device(s), numbered from 0");
        }
        Devices devices = new Devices(accelerator, mode == Cuda.IPC, heap, wakeProgress);
        if (mode != Cuda.AUTO) {
            try {
                accelerator.start(chosen);
            } catch (CommException e) {
                throw unmet(mode, e);
            }
        }
        return devices;
    }

    private static Devices none(Level level, String why) {
        LOG.atLevel(level).log("CPU-only mode: {}", why);
        return new Devices(why);
    }

    private static CommException unmet(Cuda mode, CommException cause) {
        return new CommException(
                "P2PCOMM_CUDA=" + mode.name().toLowerCase(Locale.ROOT) + " was asked for, but " + cause.getMessage(),
                cause);
    }
}
