package io.p2pcomm.internal.transport.fabric;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Has a C compiler check our offsets and constants against libfabric's installed headers. */
class AbiTest {
    private static final Path HEADERS = Path.of("/usr/include/rdma");

    @TempDir
    Path folder;

    @Test
    void matchesTheHeadersOnThisProcessor() throws Exception {
        compileWith("gcc");
    }

    @Test
    @Tag("slow")
    void matchesTheHeadersOnAarch64() throws Exception {
        compileWith("aarch64-linux-gnu-gcc");
    }

    private void compileWith(String compiler) throws IOException, InterruptedException, IllegalAccessException {
        assumeTrue(Files.exists(HEADERS.resolve("fabric.h")), "libfabric's headers are not installed");
        assumeTrue(
                Stream.of(System.getenv("PATH").split(File.pathSeparator, -1))
                        .anyMatch(bin -> Files.isExecutable(Path.of(bin, compiler))),
                "there is no " + compiler);
        List<String> facts = new ArrayList<>();
        for (Abi field : Abi.values()) {
            String[] name = field.inC.split("\\.", -1);
            facts.add("offsetof(struct " + name[0] + ", " + name[1] + ") == " + field.offset);
            facts.add("sizeof(((struct " + name[0] + " *) 0)->" + name[1] + ") == " + field.bytes);
        }
        for (Field constant : Abi.class.getDeclaredFields()) {
            if (constant.getName().startsWith("FI_")) {
                facts.add("(long) " + constant.getName() + " == " + constant.getLong(null) + "L");
            }
        }
        facts.add("sizeof(struct fi_context2) == " + Abi.CONTEXT_BYTES);
        facts.add("sizeof(struct fi_cq_msg_entry) == " + Abi.ENTRY_BYTES);
        facts.add("FI_VERSION(1, 17) == " + Libfabric.VERSION);
        for (String structure : List.of("fi_av_attr", "fi_cq_attr", "fi_cq_err_entry", "sigaction")) {
            facts.add("sizeof(struct " + structure + ") <= " + Abi.ROOM_BYTES);
        }
        facts.add("offsetof(struct sigaction, sa_handler) == 0");
        facts.add("RLIMIT_MEMLOCK == " + Libfabric.RLIMIT_MEMLOCK);

        List<String> source = new ArrayList<>(List.of("#include <signal.h>", "#include <sys/resource.h>"));
        Stream.of("fi_cm", "fi_errno", "fi_tagged").forEach(name -> source.add("#include <rdma/" + name + ".h>"));
        facts.forEach(fact -> source.add("_Static_assert(" + fact + ", \"" + fact + "\");"));
        Path file = Files.write(folder.resolve("abi.c"), source);
        Process gcc = new ProcessBuilder(compiler, "-fsyntax-only", "-idirafter" + HEADERS.getParent(), file.toString())
                .redirectErrorStream(true)
                .start();
        String complaints = new String(gcc.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, gcc.waitFor(), complaints);
    }
}
