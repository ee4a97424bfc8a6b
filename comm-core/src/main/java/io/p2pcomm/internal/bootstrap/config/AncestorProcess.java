package io.p2pcomm.internal.bootstrap.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A process that this one descends from. Its name and the environment that it started with are empty if unknown. */
record AncestorProcess(long pid, String name, Map<String, String> environment) {
    /** Returns the parent, its parent, and so on. */
    static List<AncestorProcess> ofThisProcess() {
        List<AncestorProcess> ancestors = new ArrayList<>();
        for (Optional<ProcessHandle> next = ProcessHandle.current().parent();
                next.isPresent();
                next = next.get().parent()) {
            ProcessHandle process = next.get();
            Map<String, String> environment = new HashMap<>();
            for (String entry : read(process, "environ").split("\0", -1)) {
                String[] parts = entry.split("=", 2);
                if (parts.length == 2) {
                    environment.put(parts[0], parts[1]);
                }
            }
            ancestors.add(new AncestorProcess(process.pid(), name(process), environment));
        }
        return ancestors;
    }

    /** Slurm's daemon says in its command line which step it runs, as in {@code slurmstepd: [12.batch]}. */
    private static String name(ProcessHandle process) {
        String name = read(process, "comm").strip();
        String title = name.equals("slurmstepd") ? read(process, "cmdline").trim() : "";
        return title.startsWith("slurmstepd: ") ? title : name;
    }

    private static String read(ProcessHandle process, String file) {
        try {
            return new String(Files.readAllBytes(Path.of("/proc", Long.toString(process.pid()), file)), UTF_8);
        } catch (IOException notLinuxOrAnotherUsers) {
            return "";
        }
    }
}
