package io.p2pcomm.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.internal.cuda.driver.Context;
import io.p2pcomm.internal.cuda.driver.CudaDriver;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import jcuda.driver.CUdevice;
import jcuda.driver.JCudaDriver;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Gives a test a CUDA driver: the machine's own under {@code -Dp2pcomm.test.gpu=true}, and otherwise the stand-in, on
 * which a test also fails if it leaves anything allocated.
 */
public final class TestDriver implements BeforeEachCallback, AfterEachCallback {
    public static final boolean REAL = Boolean.getBoolean("p2pcomm.test.gpu");

    /** A run at a real card's costs tells how long the tests take on one, so it leaves out those that a card cannot run. */
    private static final boolean PLAYS_CARD = "1".equals(System.getenv("STANDIN_COSTS"));

    /** Whether contexts and allocations take as long as they do on a card. */
    static final boolean COSTLY = REAL || PLAYS_CARD;

    /** The folder of a stand-in that is built already. The GPU kit, which has no compiler, gives one. */
    private static final String PREBUILT = System.getProperty("p2pcomm.test.standIn", "");

    static final Path FOLDER =
            Path.of(PREBUILT.isEmpty() ? "target/stand-in" : PREBUILT).toAbsolutePath();

    private static final List<String> RESOURCES =
            List.of("allocations", "mappings", "pins", "contexts", "streams", "events", "modules");

    /** The settings that tests have changed, which go back to their defaults before the next test. */
    private static final Set<String> CHANGED = ConcurrentHashMap.newKeySet();

    private static final List<Context> KEPT_CONTEXTS = new ArrayList<>();

    private static boolean built;

    private Map<String, Integer> before;

    @Override
    public void beforeEach(ExtensionContext context) throws Exception {
        if (!REAL) {
            loadStandIn();
            CHANGED.forEach(name -> set(name, ""));
            set("STANDIN_GPUS", "2");
        }
        int gpus = CudaDriver.start();
        if (COSTLY) {
            keepContexts(Math.min(gpus, 2));
        }
        before = resources();
    }

    @Override
    public void afterEach(ExtensionContext context) {
        if (before != null) {
            JCudaDriver.setExceptionsEnabled(false);
            if (context.getExecutionException().isEmpty()) {
                assertEquals(before, resources(), "what the driver still holds");
            }
        }
    }

    /** A card takes about 0.3 s to make a context, which most tests would pay anew. */
    private static synchronized void keepContexts(int gpus) {
        while (KEPT_CONTEXTS.size() < gpus) {
            KEPT_CONTEXTS.add(new Context(KEPT_CONTEXTS.size()));
        }
    }

    /** Loaded by its path, it then answers to its soname, which is what JCuda asks for. */
    private static synchronized void loadStandIn() throws IOException, InterruptedException {
        if (built) {
            return;
        }
        if (PREBUILT.isEmpty()) {
            buildStandIn();
        }
        SymbolLookup.libraryLookup(FOLDER.resolve("libcuda.so.1"), Arena.global());
        built = true;
    }

    private static void buildStandIn() throws IOException, InterruptedException {
        assumeTrue(System.getProperty("os.name").equals("Linux"), "the stand-in driver needs Linux");
        assumeTrue(System.getProperty("os.arch").equals("amd64"), "JCuda's natives are for x86-64");
        assumeTrue(isInstalled("gcc"), "there is no gcc to build the stand-in driver");
        Path library = Files.createDirectories(FOLDER).resolve("libcuda.so.1");
        List<Path> sources;
        try (Stream<Path> files = Files.list(Path.of("src", "test", "c"))) {
            sources = files.toList();
        }
        long builtAt = library.toFile().lastModified();
        if (sources.stream().anyMatch(source -> source.toFile().lastModified() >= builtAt)) {
            List<String> gcc = new ArrayList<>(
                    List.of("gcc", "-O2", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library.toString()));
            sources.stream()
                    .map(Path::toString)
                    .filter(name -> name.endsWith(".c"))
                    .forEach(gcc::add);
            gcc.add("-lm");
            run(gcc.toArray(String[]::new));
        }
    }

    /** Compiles examples/NAME.java into a folder, unless it is on the class path already, as in the GPU kit. */
    public static void compileExample(String name, Path folder) {
        if (ClassLoader.getSystemResource(name + ".class") == null) {
            String source = Path.of("..", "examples", name + ".java").toString();
            String classPath = System.getProperty("java.class.path");
            ToolProvider javac = ToolProvider.findFirst("javac").orElseThrow();
            assertEquals(0, javac.run(System.out, System.err, "-cp", classPath, "-d", folder.toString(), source));
        }
    }

    public static boolean isInstalled(String program) {
        return Arrays.stream(System.getenv("PATH").split(File.pathSeparator, -1))
                .anyMatch(folder -> Files.isExecutable(Path.of(folder, program)));
    }

    /** Runs a tool that has to succeed, and returns what it printed. */
    public static String run(String... command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertEquals(0, process.waitFor(), output);
        return output;
    }

    public static void assumeStandIn(String why) {
        assumeFalse(COSTLY, "needs the stand-in driver " + why);
    }

    static void assumeNoInstalledDriver() throws IOException, InterruptedException {
        assumeFalse(REAL || run("/sbin/ldconfig", "-p").contains("libcuda.so.1"), "this machine has a CUDA driver");
    }

    public static void assumeTwoGpus() {
        assumeTrue(CudaDriver.start() > 1, "needs two GPUs");
    }

    static void assumeTwoGpusWithPeerAccess() {
        assumeTwoGpus();
        CUdevice first = new CUdevice();
        CUdevice second = new CUdevice();
        int[] can = new int[1];
        JCudaDriver.cuDeviceGet(first, 0);
        JCudaDriver.cuDeviceGet(second, 1);
        JCudaDriver.cuDeviceCanAccessPeer(can, first, second);
        assumeTrue(can[0] == 1, "needs two GPUs that can reach each other's memory");
    }

    /** Changes a setting of the stand-in in this process, until the next test; "" is its default. */
    public static void set(String name, String value) {
        if (!REAL) {
            CHANGED.add(name);
            callWithText("standin_set", name, value);
        }
    }

    /** What the stand-in holds, by kind; nothing is known of a real driver. */
    public static Map<String, Integer> resources() {
        Map<String, Integer> counts = new TreeMap<>();
        if (!REAL) {
            RESOURCES.forEach(kind -> counts.put(kind, count(kind)));
        }
        return counts;
    }

    /** One of the resources, or one of the totals so far that the stand-in's README lists. */
    public static int count(String what) {
        return callWithText("standin_count", what);
    }

    /** From now on, the first call of each function sets this int, and waits until the test has cleared it. */
    static void pauseOn(MemorySegment word) {
        call("standin_pause_on", word.address());
    }

    private static int callWithText(String function, String... arguments) {
        try (Arena arena = Arena.ofConfined()) {
            return call(
                    function,
                    Arrays.stream(arguments)
                            .mapToLong(text -> arena.allocateFrom(text).address())
                            .toArray());
        }
    }

    /** Calls the driver without JCuda. */
    static int call(String function, long... arguments) {
        try {
            var address =
                    SymbolLookup.libraryLookup("libcuda.so.1", Arena.global()).findOrThrow(function);
            var longs = Collections.nCopies(arguments.length, JAVA_LONG).toArray(MemoryLayout[]::new);
            return (int) Linker.nativeLinker()
                    .downcallHandle(address, FunctionDescriptor.of(JAVA_INT, longs))
                    .invokeWithArguments(Arrays.stream(arguments).boxed().toList());
        } catch (Throwable e) {
            throw new IllegalStateException(function, e);
        }
    }
}
