package io.p2pcomm.internal.cli;

import io.p2pcomm.internal.cli.inspect.JobStatus;
import io.p2pcomm.internal.cli.inspect.JobSurvey;
import io.p2pcomm.internal.cli.inspect.LocalRank;
import io.p2pcomm.internal.cli.inspect.StatusJson;
import io.p2pcomm.internal.cli.inspect.StatusTable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "status",
        description = {
            "Shows what every rank of a running job is doing, on all hosts, and whom the others wait for.",
            "It exits with 1 if there is no job that it can ask."
        },
        footer = {"  p2pcomm status", "  p2pcomm status 4711 --json"})
final class StatusCommand implements Callable<Integer> {
    @Parameters(
            arity = "0..1",
            paramLabel = "PID",
            description = "The process of a launcher or of any rank. Default: all your jobs on this host.")
    @Nullable
    Long pid;

    @Option(names = "--json", description = "Prints JSON, with every rank.")
    boolean json;

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (!Files.isDirectory(Path.of("/proc/self/task"))) {
            throw new IOException("status cannot look for jobs here, as it needs Linux's /proc");
        }
        List<String> unasked = new ArrayList<>();
        Optional<String> user = ProcessHandle.current().info().user();
        List<LocalRank> ranks =
                LocalRank.find(pid == null ? ProcessHandle.allProcesses() : family(pid), (rank, why) -> {
                    if (pid != null || rank.info().user().equals(user)) {
                        unasked.add("process " + rank.pid() + " is a rank, but cannot be asked: " + why);
                    }
                });
        List<JobStatus> jobs = JobSurvey.ask(ranks);
        unasked.forEach(line -> System.err.println("p2pcomm: " + line));
        if (json) {
            StatusJson.write(jobs, System.out);
        } else if (jobs.isEmpty() && unasked.isEmpty()) {
            System.out.println((pid == null
                            ? "no job of yours is running on this host"
                            : "no job of yours is running in process " + pid + " or its children")
                    + " (a rank shows once it has joined)");
        } else if (!jobs.isEmpty()) {
            System.out.println(jobs.stream()
                    .map(job -> String.join("\n", StatusTable.lines(job)))
                    .collect(Collectors.joining("\n\n")));
        }
        return jobs.isEmpty() ? 1 : 0;
    }

    private static Stream<ProcessHandle> family(long pid) {
        return ProcessHandle.of(pid).stream()
                .flatMap(process -> Stream.concat(Stream.of(process), process.descendants()));
    }
}
