package io.p2pcomm.internal.engine.call;

import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Event;
import jdk.jfr.EventType;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import jdk.jfr.Timespan;
import org.jspecify.annotations.Nullable;

/** One operation, from its call to its end, in a flight recording. */
@Name("io.p2pcomm.Operation")
@Label("Operation")
@Description("A collective or point-to-point operation, from its call to its end")
@Category("P2PComm")
@StackTrace(false)
@SuppressWarnings("unused") // The recorder reads the fields.
final class OperationEvent extends Event {
    private static final EventType TYPE = EventType.getEventType(OperationEvent.class);

    @Label("Operation")
    private String operation = "";

    @Label("Call")
    private String call = "";

    @Label("Sequence Number")
    private long sequence;

    @Label("Rank")
    private int rank;

    @Label("Rank in the Job")
    private int jobRank;

    @Label("Group")
    @Description("The same on all members of a communicator, and 0 for the whole job")
    private long group;

    @Label("Size")
    @Description("Of a message, or of a collective's larger buffer")
    @DataAmount
    private long bytes;

    @Label("Algorithm")
    private @Nullable String algorithm;

    @Label("Time Waited")
    @Description("For other ranks")
    @Timespan
    private long waited;

    @Label("Failure")
    private @Nullable String failure;

    static @Nullable OperationEvent beginIfEnabled() {
        if (!TYPE.isEnabled()) {
            return null;
        }
        OperationEvent event = new OperationEvent();
        event.begin();
        return event;
    }

    void finish(GroupCall op, long context, Members members, Signatures signatures, @Nullable Failure outcome) {
        end();
        if (shouldCommit()) {
            operation = op.verb.label;
            call = signatures.describe(op.signature, op.signedCount);
            sequence = op.sequence;
            rank = members.rank();
            jobRank = members.ownJobRank();
            group = context;
            bytes = op.bytes();
            algorithm = op.algorithm < 0 ? null : CallLedger.ALGORITHMS.get(op.algorithm);
            waited = op.waitedNanos;
            failure = outcome == null ? null : outcome.toException(members, "").getMessage();
            commit();
        }
    }
}
