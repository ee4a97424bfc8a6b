package io.p2pcomm.internal.cli.rank;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.filter.ThresholdFilter;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.ConsoleAppender;
import ch.qos.logback.core.FileAppender;
import ch.qos.logback.core.LayoutBase;
import ch.qos.logback.core.OutputStreamAppender;
import ch.qos.logback.core.encoder.LayoutWrappingEncoder;
import ch.qos.logback.core.spi.ContextAwareBase;
import java.time.Instant;

/**
 * Sets a rank's JVM up. Logback calls it when the first logger is made, so the user's program is started by the java
 * command itself, with nothing in between. It is code rather than XML because that starts faster.
 */
public final class RankLogging extends ContextAwareBase implements Configurator {
    /** For the service loader. */
    public RankLogging() {}

    @Override
    public ExecutionStatus configure(LoggerContext logs) {
        if (RankProperties.isRank() && Thread.getDefaultUncaughtExceptionHandler() == null) {
            Thread.setDefaultUncaughtExceptionHandler(new Failures());
        }
        RankProperties asked = RankProperties.ofThisJvm();
        boolean toFile = !asked.logFile().isEmpty();
        if (!toFile && asked.logLevel().isEmpty() && programConfiguresLogback()) {
            return ExecutionStatus.INVOKE_NEXT_IF_ANY;
        }

        Logger root = logs.getLogger(Logger.ROOT_LOGGER_NAME);
        root.setLevel(Level.INFO);
        logs.getLogger("io.p2pcomm").setLevel(Level.toLevel(asked.logLevel(), toFile ? Level.INFO : Level.WARN));
        // Netty warns of a host with only loopback, though all it wants is a name for its channels.
        logs.getLogger("io.netty.util.internal.MacAddressUtil").setLevel(Level.ERROR);
        ConsoleAppender<ILoggingEvent> console = new ConsoleAppender<>();
        console.setTarget("System.err");
        if (toFile) {
            ThresholdFilter warnings = new ThresholdFilter();
            warnings.setLevel("WARN");
            warnings.start();
            console.addFilter(warnings);
            FileAppender<ILoggingEvent> file = new FileAppender<>();
            file.setFile(asked.logFile());
            attach(logs, "file", file);
            logs.getLogger(Failures.TRACES).setLevel(Level.DEBUG);
        }
        attach(logs, "console", console);
        return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
    }

    private static boolean programConfiguresLogback() {
        return System.getProperty("logback.configurationFile") != null
                || ClassLoader.getSystemResource("logback.xml") != null;
    }

    private static void attach(LoggerContext logs, String name, OutputStreamAppender<ILoggingEvent> appender) {
        LayoutWrappingEncoder<ILoggingEvent> encoder = new LayoutWrappingEncoder<>();
        encoder.setContext(logs);
        encoder.setLayout(new Line());
        encoder.start();
        appender.setName(name);
        appender.setContext(logs);
        appender.setEncoder(encoder);
        appender.start();
        logs.getLogger(Logger.ROOT_LOGGER_NAME).addAppender(appender);
    }

    private static final class Line extends LayoutBase<ILoggingEvent> {
        @Override
        public String doLayout(ILoggingEvent event) {
            String logger = event.getLoggerName();
            return Instant.ofEpochMilli(event.getTimeStamp()) + " " + event.getLevel()
                    + (RankProperties.isRank() ? " [rank " + RankProperties.rank() + "] " : " ")
                    + logger.substring(logger.lastIndexOf('.') + 1) + ": " + event.getFormattedMessage() + "\n"
                    + ThrowableProxyUtil.asString(event.getThrowableProxy());
        }
    }
}
