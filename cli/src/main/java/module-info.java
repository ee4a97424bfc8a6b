import org.jspecify.annotations.NullMarked;

/** The {@code p2pcomm} command. It has no API. */
@NullMarked
module io.p2pcomm.cli {
    requires ch.qos.logback.classic;
    requires ch.qos.logback.core;
    requires com.fasterxml.jackson.core;
    requires info.picocli;
    requires io.p2pcomm;
    requires jdk.management;
    requires jdk.unsupported;
    requires org.slf4j;

    opens io.p2pcomm.internal.cli to
            info.picocli;

    uses io.p2pcomm.internal.device.AcceleratorProvider;

    provides ch.qos.logback.classic.spi.Configurator with
            io.p2pcomm.internal.cli.rank.RankLogging;
    provides java.lang.Thread.UncaughtExceptionHandler with
            io.p2pcomm.internal.cli.rank.Failures;
}
