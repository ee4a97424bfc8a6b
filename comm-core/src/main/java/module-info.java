import org.jspecify.annotations.NullMarked;

/** A collective communicator for the JVM. Only {@code io.p2pcomm} is supported; the rest may change in any release. */
@NullMarked
@SuppressWarnings("module") // The modules that the internal packages are exported to are built later.
module io.p2pcomm {
    requires static transitive org.jspecify;
    requires static jdk.management;
    requires io.netty.buffer;
    requires io.netty.common;
    requires io.netty.transport;
    requires io.netty.transport.classes.epoll;
    requires io.netty.transport.unix.common;
    requires jdk.jfr;
    requires jdk.net;
    requires org.slf4j;

    exports io.p2pcomm;
    exports io.p2pcomm.internal.api to
            io.p2pcomm.cli,
            io.p2pcomm.cuda;
    exports io.p2pcomm.internal.bootstrap to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.bootstrap.config to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.bootstrap.rendezvous to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.device to
            io.p2pcomm.cli,
            io.p2pcomm.cuda;
    exports io.p2pcomm.internal.launcher to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.memory to
            io.p2pcomm.cli,
            io.p2pcomm.cuda;
    exports io.p2pcomm.internal.os to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.status to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.text to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.trace to
            io.p2pcomm.cli;
    exports io.p2pcomm.internal.reduce to
            io.p2pcomm.cuda;

    uses io.p2pcomm.internal.device.AcceleratorProvider;
    uses java.lang.Thread.UncaughtExceptionHandler;
}
