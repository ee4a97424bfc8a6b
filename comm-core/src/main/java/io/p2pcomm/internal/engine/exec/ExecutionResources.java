package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.HostReducer;
import io.p2pcomm.internal.transport.shm.Hub;
import org.jspecify.annotations.Nullable;

/**
 * What the runners of all of a rank's groups share.
 *
 * @param hub null on a rank that shares memory with no other
 */
public record ExecutionResources(
        Messenger messenger,
        Devices devices,
        HostReducer reducer,
        Copier copier,
        ScratchPool scratch,
        DeferredEvents events,
        @Nullable Hub hub) {}
