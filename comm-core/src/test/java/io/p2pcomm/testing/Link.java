package io.p2pcomm.testing;

import io.p2pcomm.CommOptions;
import io.p2pcomm.LocalJob;
import java.time.Duration;

/** The links that a job of threads can be made to use. */
public enum Link {
    MEMORY,
    TCP,
    SHM,
    /** TCP as it runs off Linux. */
    NIO,
    /** libfabric's {@code tcp} provider. */
    FABRIC;

    public void run(int ranks, LocalJob.Body body) {
        run(ranks, CommOptions.builder().operationTimeout(Duration.ofSeconds(60)), body);
    }

    public void run(int ranks, CommOptions.Builder options, LocalJob.Body body) {
        switch (this) {
            case MEMORY -> {}
            case TCP -> options.transport(CommOptions.Transport.TCP);
            case SHM -> options.transport(CommOptions.Transport.SHM);
            case NIO -> options.transport(CommOptions.Transport.TCP).portable(true);
            case FABRIC -> {
                Fabrics.assumeInstalled();
                options.transport(CommOptions.Transport.TCP).fabric("tcp");
            }
        }
        LocalJob.run(
                ranks, this == MEMORY ? LocalJob.Network.IN_MEMORY : LocalJob.Network.LOOPBACK, options.build(), body);
    }
}
