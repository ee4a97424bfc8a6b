package io.p2pcomm.internal.cli;

import io.p2pcomm.internal.cli.inspect.TraceMerge;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Instant;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(
        name = "trace",
        description = "Merges the ranks' records into DIR/trace.json, which Perfetto opens, and prints a summary.",
        footer = {"  P2PCOMM_TRACE=timeline srun p2pcomm run train.jar", "  p2pcomm trace timeline"})
final class TraceCommand implements Callable<Integer> {
    @Parameters(paramLabel = "DIR", description = "The folder that launch --trace or P2PCOMM_TRACE named.")
    Path folder = Path.of("");

    @Override
    public Integer call() throws IOException {
        TraceMerge.merge(folder, Instant.EPOCH, System.out, System.err);
        return 0;
    }
}
