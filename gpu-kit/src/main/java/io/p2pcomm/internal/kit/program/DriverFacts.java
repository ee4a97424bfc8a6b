package io.p2pcomm.internal.kit.program;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static jcuda.driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT;
import static jcuda.driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
import static jcuda.driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;
import static jcuda.driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.kit.report.Finding;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import jcuda.driver.CUdevice;
import jcuda.driver.JCudaDriver;

/** Describes the driver that the loader finds and its GPUs, both for the report and, as properties, for the kit. */
public final class DriverFacts {
    /** Begins each line that holds a property. */
    public static final String PREFIX = "fact ";

    public static final String GPUS = "gpus";
    public static final String NAME = "name";
    public static final String FREE_BYTES = "freeBytes";
    public static final String PEER_ACCESS = "peerAccess";
    public static final String STAND_IN = "standIn";
    public static final String WHY_NONE = "whyNone";

    private static final String TABLE = "GPU";

    private DriverFacts() {}

    public static void main(String[] arguments) throws IOException {
        boolean standIn;
        try {
            standIn = RawCuda.has("standin_count");
        } catch (IllegalArgumentException e) {
            none("the loader finds no CUDA driver, libcuda.so.1");
            return;
        }
        Path library = loadedDriver();
        Finding.remark("The driver is " + library + ".");
        if (standIn) {
            fact(STAND_IN, String.valueOf(library.getParent()));
        }
        int gpus;
        try {
            gpus = RawCuda.start();
        } catch (CommException e) {
            if (!String.valueOf(e.getMessage()).contains("no CUDA device")) {
                throw e;
            }
            none("the driver has no CUDA device");
            return;
        }
        describe(gpus);
    }

    private static void none(String reason) {
        Finding.remark("There is no GPU: " + reason + ".");
        fact(WHY_NONE, reason);
    }

    private static Path loadedDriver() throws IOException {
        return Files.readAllLines(Path.of("/proc/self/maps")).stream()
                .filter(line -> line.contains("/libcuda.so"))
                .map(line -> Path.of(line.substring(line.indexOf('/'))))
                .findFirst()
                .orElse(Path.of("libcuda.so.1"));
    }

    private static void describe(int gpus) {
        int[] version = new int[1];
        JCudaDriver.cuDriverGetVersion(version);
        Finding.remark("It supports CUDA " + version[0] / 1000 + "." + version[0] % 1000 / 10 + ".");
        long leastFree = Long.MAX_VALUE;
        for (int ordinal = 0; ordinal < gpus; ordinal++) {
            leastFree = Math.min(leastFree, describeGpu(ordinal));
        }
        int[] reaches = new int[1];
        if (gpus > 1) {
            JCudaDriver.cuDeviceCanAccessPeer(reaches, RawCuda.device(0), RawCuda.device(1));
        }
        fact(GPUS, gpus);
        fact(NAME, name(RawCuda.device(0)));
        fact(FREE_BYTES, leastFree);
        fact(PEER_ACCESS, reaches[0] == 1);
    }

    /** Returns its free memory. */
    private static long describeGpu(int ordinal) {
        CUdevice device = RawCuda.device(ordinal);
        RawCuda.enter(ordinal);
        long[] free = new long[1];
        long[] total = new long[1];
        JCudaDriver.cuMemGetInfo(free, total);
        String row = "cuda:" + ordinal;
        String capability = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) + "."
                + attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
        Finding.figure(TABLE, row, "Name", name(device));
        Finding.figure(TABLE, row, "Compute capability", capability);
        Finding.figure(TABLE, row, "Multiprocessors", attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
        Finding.figure(TABLE, row, "Copy engines", attribute(device, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT));
        Finding.figure(TABLE, row, "MiB", Long.toString(total[0] >> 20));
        Finding.figure(TABLE, row, "MiB free beside one context", Long.toString(free[0] >> 20));
        return free[0];
    }

    private static String attribute(CUdevice device, int attribute) {
        int[] value = new int[1];
        JCudaDriver.cuDeviceGetAttribute(value, attribute, device);
        return Integer.toString(value[0]);
    }

    private static String name(CUdevice device) {
        byte[] name = new byte[256];
        JCudaDriver.cuDeviceGetName(name, name.length, device);
        return new String(name, US_ASCII).split("\0", -1)[0];
    }

    private static void fact(String name, Object value) {
        System.out.println(PREFIX + name + "=" + value.toString().replace("\\", "\\\\"));
    }
}
