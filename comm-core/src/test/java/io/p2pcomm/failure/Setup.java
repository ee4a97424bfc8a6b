package io.p2pcomm.failure;

import io.p2pcomm.Algorithm;
import io.p2pcomm.CommOptions;
import io.p2pcomm.CommOptions.Transport;
import java.io.Serializable;
import java.time.Duration;
import java.util.function.UnaryOperator;

/** A rank's options, in a form that can be sent to its process. */
interface Setup extends UnaryOperator<CommOptions.Builder>, Serializable {
    String SECRET = "the failure tests' secret";

    /** Short enough to wait for, and long enough that a loaded machine does not look frozen. */
    Duration PEER_TIMEOUT = Duration.ofSeconds(2);

    static Setup over(Link link) {
        return builder -> builder.secret(SECRET)
                .jobId("the failure tests' job")
                .transport(link == Link.SHM ? Transport.SHM : Transport.TCP)
                .portable(link == Link.NIO);
    }

    default Setup and(Setup more) {
        return builder -> more.apply(apply(builder));
    }

    default Setup impatient() {
        return and(builder -> builder.peerTimeout(PEER_TIMEOUT));
    }

    default Setup forcing(Algorithm algorithm) {
        return and(builder -> builder.algorithm(algorithm));
    }

    default CommOptions options() {
        return apply(CommOptions.builder()).build();
    }
}
