package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.staging.Devices;
import java.time.Duration;

/**
 * What the calls on streams of all of a rank's groups share.
 *
 * @param sharesProcess whether another rank of the job is in this process. The two may share a hardware queue, in which one's
 *     wait would sit ahead of the other's write, so neither uses flags on a stream.
 */
public record StreamServices(
        ProgressLoop loop, Messenger messenger, Devices devices, Duration peerTimeout, boolean sharesProcess) {}
