import io.p2pcomm.DataType;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.reduce.BuiltInOp;
import io.p2pcomm.internal.reduce.Halvings;
import io.p2pcomm.internal.reduce.HostReducer;

/*
 * Checks that the host reductions compile to vector instructions. It times every type and operator on 64 KiB in a second
 * JVM, which dumps the machine code of each loop, and looks there for vector stores. Exits with 1 if a loop has none.
 * Needs x86-64, objdump and JDK 25; after `mvn compile`:
 *
 *     java -cp comm-core/target/classes scripts/VectorCheck.java [JVM OPTIONS]
 *
 * With -XX:-UseSuperWord every loop has to show as scalar.
 */

static final int BYTES = 64 << 10;
static final String PACKAGE = "io.p2pcomm.internal.reduce.";
static final List<String> LOOPS = Stream.of(
                "FloatKernel sum product min max quotient",
                "DoubleKernel sum product min max quotient",
                "Float16Kernel widen narrow",
                "BFloat16Kernel extract roundInto",
                "IntKernel sum product min max",
                "LongKernel sum product min max and or xor")
        .map(line -> line.split(" "))
        .flatMap(words -> Arrays.stream(words).skip(1).map(method -> words[0] + "::" + method))
        .toList();
static final Pattern HEADER = Pattern.compile("^Compiled method \\((c\\d)\\).*\\.(\\w+::\\w+) ");
static final Pattern CODE = Pattern.compile("^\\s*0x\\p{XDigit}+: ([\\p{XDigit} |]+)$");
static final Pattern VECTOR_STORE = Pattern.compile("(?:movdqu\\w*|cvtps2ph)\\s+(?:\\$\\w+,)?%([xyz])mm\\d+,[^%]*\\(%(?!rsp)");

void main(String[] args) throws Exception {
    if (Boolean.getBoolean("child")) {
        timeAll();
        return;
    }
    Map<String, StringBuilder> code = machineCode(args);
    boolean allVector = true;
    for (String loop : LOOPS) {
        int bits = widestStoreBits(code.getOrDefault(loop, new StringBuilder()));
        allVector &= bits > 0;
        String scalar = code.containsKey(loop) ? "SCALAR" : "NOT COMPILED";
        System.out.printf("%-26s %s%n", loop, bits > 0 ? bits + "-bit vectors" : scalar);
    }
    System.exit(allVector ? 0 : 1);
}

/** Returns the optimising compiler's last version of each loop, in hexadecimal. */
Map<String, StringBuilder> machineCode(String[] options) throws Exception {
    List<String> command = new ArrayList<>();
    command.add(ProcessHandle.current().info().command().orElseThrow());
    command.addAll(List.of(options));
    command.addAll(List.of("-Xbatch", "-XX:CompileCommand=quiet", "--enable-native-access=ALL-UNNAMED", "-Dchild=true"));
    for (String loop : LOOPS) {
        command.add("-XX:CompileCommand=print," + PACKAGE + loop);
        command.add("-XX:CompileCommand=dontinline," + PACKAGE + loop);
    }
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), System.getProperty("jdk.launcher.sourcefile")));
    Process child = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    Map<String, StringBuilder> code = new HashMap<>();
    StringBuilder current = new StringBuilder();
    for (String line : child.inputReader().readAllLines()) {
        Matcher header = HEADER.matcher(line);
        Matcher hex = CODE.matcher(line);
        if (header.find()) {
            current = new StringBuilder();
            if (header.group(1).equals("c2")) {
                code.put(header.group(2), current);
            }
        } else if (hex.matches()) {
            current.append(hex.group(1).replaceAll("[ |]", ""));
        }
    }
    if (child.waitFor() != 0) {
        throw new IllegalStateException("the second JVM exited with " + child.exitValue());
    }
    return code;
}

int widestStoreBits(CharSequence hex) throws Exception {
    Path file = Files.write(Files.createTempFile("loop", ".bin"), HexFormat.of().parseHex(hex));
    try {
        Process objdump = new ProcessBuilder("objdump", "-D", "-b", "binary", "-m", "i386:x86-64", file.toString()).start();
        return VECTOR_STORE
                .matcher(objdump.inputReader().readAllAsString())
                .results()
                .mapToInt(store -> 128 << "xyz".indexOf(store.group(1)))
                .max()
                .orElse(0);
    } finally {
        Files.delete(file);
    }
}

void timeAll() {
    HostReducer reducer = new HostReducer(NativeLoops.absent("the Java kernels are under test"));
    Memory left = filled(Arena.global().allocate(BYTES, 64));
    Memory right = filled(Arena.global().allocate(BYTES, 64));
    Memory into = filled(Arena.global().allocate(BYTES, 64));
    for (DataType type : DataType.values()) {
        for (BuiltInOp op : BuiltInOp.values()) {
            if (op.accepts(type)) {
                time(type + " " + op, bytes -> reducer.reduce(op, Halvings.of(1, 1), type, left, 0, right, 0, into, 0, bytes));
            }
        }
        if (type.isFloatingPoint()) {
            time(type + " divide", bytes -> reducer.divide(type, into, 0, bytes, 1));
        }
    }
    Memory array = filled(MemorySegment.ofArray(new float[BYTES / Float.BYTES]));
    Memory sums = filled(MemorySegment.ofArray(new float[BYTES / Float.BYTES]));
    time("FLOAT32 SUM in float[]", n -> reducer.reduce(BuiltInOp.SUM, Halvings.NONE, DataType.FLOAT32, left, 0, array, 0, sums, 0, n));
    time("FLOAT64 SUM in an array", n -> reducer.reduce(BuiltInOp.SUM, Halvings.NONE, DataType.FLOAT64, left, 0, array, 0, sums, 0, n));
}

/** These bytes are an ordinary number in every floating-point type. */
Memory filled(MemorySegment segment) {
    return Memory.of(segment.fill((byte) 0x3f));
}

void time(String name, LongConsumer reduction) {
    // Short buffers come first, as in a sweep of sizes: the loops must not be compiled to suit those alone.
    for (int bytes = 8; bytes <= 4096; bytes *= 2) {
        for (int i = 0; i < 6_000; i++) {
            reduction.accept(bytes);
        }
    }
    var threads = java.lang.management.ManagementFactory.getThreadMXBean();
    long best = Long.MAX_VALUE;
    int repeats = 20;
    for (int trial = 0; trial < 50; trial++) {
        long start = threads.getCurrentThreadCpuTime();
        for (int i = 0; i < repeats; i++) {
            reduction.accept(BYTES);
        }
        best = Math.min(best, threads.getCurrentThreadCpuTime() - start);
    }
    System.err.printf("%-24s %5.1f GB/s%n", name, (double) BYTES * repeats / best);
}
