package io.p2pcomm.internal.engine.group;

import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.exec.ExecutionResources;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.PeerLinks;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.message.Messenger;

/** What all of a rank's groups share. A group takes it apart in its constructor. */
public record RankServices(
        Tuning tuning,
        ExecutionResources execution,
        PeerLinks links,
        FailureDetector detector,
        Signatures signatures,
        CallLedger ledger) {
    Messenger messenger() {
        return execution.messenger();
    }

    DeferredEvents events() {
        return execution.events();
    }
}
