package io.p2pcomm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.p2pcomm.internal.api.Internals;
import io.p2pcomm.internal.os.Linux;
import io.p2pcomm.testing.Jvms;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

/** A platform with no shared memory, such as macOS. A JVM that is told of another processor stands in for it. */
class TcpOnlyPlatformTest {
    @Test
    void usesTcpWithoutAWarning() throws IOException, InterruptedException {
        List<String> command = Jvms.core().command("-Dos.arch=riscv64");
        command.add(TcpOnlyPlatformTest.class.getName());
        Process job = new ProcessBuilder(command).redirectErrorStream(true).start();
        try {
            String output = new String(job.getInputStream().readAllBytes(), UTF_8);
            assertEquals(0, job.waitFor(), output);
        } finally {
            job.destroyForcibly();
        }
    }

    public static void main(String[] args) {
        ListAppender<ILoggingEvent> warnings = new ListAppender<>();
        warnings.start();
        Logger log = (Logger) LoggerFactory.getLogger("io.p2pcomm");
        log.setLevel(Level.WARN);
        log.addAppender(warnings);
        LocalJob.run(2, LocalJob.Network.LOOPBACK, CommOptions.defaults(), comm -> {
            assertEquals(2, comm.allreduce(1L, ReduceOp.SUM));
            assertEquals(
                    Linux.UNSUPPORTED, Internals.paths(comm).peers().getFirst().whyNotShm());
        });
        assertEquals(List.of(), warnings.list);
    }
}
