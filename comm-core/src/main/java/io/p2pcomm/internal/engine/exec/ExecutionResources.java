package io.p2pcomm.internal.engine.exec;

import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.memory.Copier;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.staging.Devices;
import io.p2pcomm.internal.reduce.HostReducer;

/**
 * What the runners of all of a rank's groups share.
 *
 * @param crowded whether this host has more ranks than cores, so that spinning would starve a peer
 */
public record ExecutionResources(
        Messenger messenger,
        Devices devices,
        HostReducer reducer,
        Copier copier,
        ScratchPool scratch,
        DeferredEvents events,
        boolean crowded) {}
