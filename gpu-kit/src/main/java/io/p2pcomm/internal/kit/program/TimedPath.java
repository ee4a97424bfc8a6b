package io.p2pcomm.internal.kit.program;

import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Cuda;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.internal.cli.bench.MemoryKind;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** A row of the timing tables: the settings that lead to one of the library's paths, and the memory that takes it. */
public enum TimedPath {
    DEFAULT("P2PComm, defaults", Cuda.AUTO, Transport.AUTO),
    IPC("P2PComm, IPC", Cuda.IPC, Transport.AUTO),
    IPC_WRAPPED("P2PComm, IPC, wrapped memory", Cuda.IPC, Transport.AUTO),
    STAGED("P2PComm, staged", Cuda.STAGED, Transport.AUTO),
    STAGED_TCP("P2PComm, staged over TCP", Cuda.STAGED, Transport.TCP),
    ON_STREAM("P2PComm, on a stream", Cuda.AUTO, Transport.AUTO),
    ON_STREAM_TCP("P2PComm, on a stream, over TCP", Cuda.STAGED, Transport.TCP),
    HOST_ALLOCATED("Allocated memory", Cuda.OFF, Transport.AUTO),
    HOST_PLAIN("Ordinary memory", Cuda.OFF, Transport.AUTO);

    private final String title;
    private final Cuda cuda;
    private final Transport transport;

    TimedPath(String title, Cuda cuda, Transport transport) {
        this.title = title;
        this.cuda = cuda;
        this.transport = transport;
    }

    public static List<TimedPath> onDevice() {
        return Arrays.stream(values()).filter(TimedPath::isOnDevice).toList();
    }

    public String title() {
        return title;
    }

    public String partName() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    public boolean needsIpc() {
        return cuda == Cuda.IPC;
    }

    boolean isOnDevice() {
        return cuda != Cuda.OFF;
    }

    boolean isOnStream() {
        return this == ON_STREAM || this == ON_STREAM_TCP;
    }

    CommOptions options() {
        return CommOptions.builder().cuda(cuda).transport(transport).build();
    }

    MemoryKind memory() {
        return this == HOST_PLAIN ? MemoryKind.PLAIN : MemoryKind.ALLOCATED;
    }
}
