package io.p2pcomm.internal.kit.step;

import io.p2pcomm.internal.kit.program.JunitMain;
import io.p2pcomm.internal.kit.run.KitStep.Part;
import io.p2pcomm.internal.kit.run.PartFailed;
import io.p2pcomm.internal.kit.run.PartSkipped;
import io.p2pcomm.internal.kit.run.Rig;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Runs the README's allgather on each path and checks what it prints, then each of comm-cuda's test classes. What matters most
 * comes first, in case the step runs out of time.
 */
public final class CheckStep {
    private static final List<String> PATHS = List.of("ipc", "staged");

    /** The classes that check results, from the smallest part to the whole. The others follow by name. */
    private static final List<String> FIRST_TESTS = List.of(
            "KernelsTest",
            "FoldAndConvertTest",
            "AcceleratorTest",
            "CudaBuffersTest",
            "ThreadsTest",
            "ProcessesTest",
            "StreamOrderedTest",
            "DeviceContractTest");

    private CheckStep() {}

    public static List<Part> parts(Testbed bed) throws IOException {
        List<Part> parts = new ArrayList<>();
        for (int ranks : List.of(2, 4)) {
            for (String path : PATHS) {
                parts.add(new Part(path + "-" + ranks, rig -> allgather(bed, rig, path, ranks, 1)));
            }
        }
        for (String path : PATHS) {
            parts.add(new Part(path + "-two-gpus", rig -> allgather(bed, rig, path, 2, 2)));
        }
        for (String test : inOrder(testClasses(bed))) {
            parts.add(new Part(simpleName(test), rig -> runTests(bed, rig, test)));
        }
        return parts;
    }

    /** With P2PCOMM_CUDA set to a path, joining fails unless the ranks can take that path. */
    private static void allgather(Testbed bed, Rig rig, String path, int ranks, int gpus)
            throws IOException, InterruptedException {
        bed.requireGpu();
        PartSkipped.unless(bed.gpus() >= gpus, "needs two GPUs");
        PartSkipped.unless(
                gpus == 1 || path.equals("staged") || bed.hasPeerAccess(),
                "the first two GPUs cannot reach each other's memory");
        Map<String, String> variables = gpus == 1
                ? Map.of("P2PCOMM_CUDA", path, "CUDA_VISIBLE_DEVICES", firstVisibleGpu())
                : Map.of("P2PCOMM_CUDA", path);
        List<String> output = rig.run(bed.home().launch(ranks, "Allgather", List.of()), variables);
        checkAllgather(output, ranks, gpus);
    }

    private static String firstVisibleGpu() {
        return System.getenv().getOrDefault("CUDA_VISIBLE_DEVICES", "0").split(",", -1)[0];
    }

    /** Fails unless every rank printed everyone's numbers from a GPU, and at least so many GPUs were used. */
    static void checkAllgather(List<String> output, int ranks, int gpus) {
        String numbers = IntStream.range(0, ranks)
                .mapToObj(rank -> rank + ".0, " + rank + ".5")
                .collect(Collectors.joining(", ", "[", "]"));
        List<String> devices = new ArrayList<>();
        for (int rank = 0; rank < ranks; rank++) {
            Matcher line = Pattern.compile(
                            "^rank " + rank + " of " + ranks + " on (cuda:\\d+): " + Pattern.quote(numbers) + "$",
                            Pattern.MULTILINE)
                    .matcher(String.join("\n", output));
            if (!line.find()) {
                throw new PartFailed("rank " + rank + " did not print " + numbers + " from a GPU");
            }
            devices.add(line.group(1));
        }
        if (devices.stream().distinct().count() < gpus) {
            throw new PartFailed("the ranks ran on " + devices + ", not on " + gpus + " GPUs");
        }
    }

    static List<String> inOrder(List<String> testClasses) {
        Comparator<String> byPlace = Comparator.comparingInt(test -> {
            int place = FIRST_TESTS.indexOf(simpleName(test));
            return place < 0 ? FIRST_TESTS.size() : place;
        });
        return testClasses.stream()
                .sorted(byPlace.thenComparing(CheckStep::simpleName))
                .toList();
    }

    private static String simpleName(String test) {
        return test.substring(test.lastIndexOf('.') + 1);
    }

    private static List<String> testClasses(Testbed bed) throws IOException {
        try (ZipFile jar =
                new ZipFile(bed.home().file("lib/comm-cuda-tests.jar").toFile())) {
            return jar.stream()
                    .map(ZipEntry::getName)
                    .filter(name -> name.matches("[\\w/]+Test\\.class"))
                    .map(name -> name.replace(".class", "").replace('/', '.'))
                    .toList();
        }
    }

    /** Each class has its own JVM, because a fault on a real GPU spoils the context for the rest of the process. */
    private static void runTests(Testbed bed, Rig rig, String test) throws IOException, InterruptedException {
        bed.requireGpu();
        String driver =
                bed.standIn().map(folder -> "-Dp2pcomm.test.standIn=" + folder).orElse("-Dp2pcomm.test.gpu=true");
        List<String> arguments = bed.isQuick() ? List.of(test, "slow") : List.of(test);
        rig.run(bed.home()
                .besideTests(List.of(driver, "-Dp2pcomm.test.jvms=" + rig.cache()), JunitMain.class, arguments));
    }
}
