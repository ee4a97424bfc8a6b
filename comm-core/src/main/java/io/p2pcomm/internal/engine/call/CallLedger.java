package io.p2pcomm.internal.engine.call;

import io.p2pcomm.Algorithm;
import io.p2pcomm.internal.trace.TraceEntry;
import io.p2pcomm.internal.trace.TraceWriter;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/** Counts the calls in flight on all of a rank's groups, and ends each. Needs the rank's lock. */
public final class CallLedger {
    /** How a collective may have gone, in the order that traces number them: by an algorithm, or through slots. */
    public static final List<String> ALGORITHMS = Stream.concat(
                    Arrays.stream(Algorithm.values()).map(Algorithm::name), Stream.of("SHARED_SLOTS"))
            .toList();

    public static final int SHARED_SLOTS = ALGORITHMS.size() - 1;

    private final Signatures signatures;
    private final @Nullable TraceWriter trace;
    private final DeviceCalls deviceCalls = new DeviceCalls();
    private final BufferUsers bufferUsers = new BufferUsers();
    private long callsEnded;
    private int inFlight;
    private int inFlightOnDevice;
    private int followingFlags;
    private int probing;

    public CallLedger(Signatures signatures, @Nullable TraceWriter trace) {
        this.trace = trace;
        this.signatures = signatures;
    }

    public boolean any() {
        return inFlight > 0;
    }

    public boolean anyOnDevice() {
        return inFlightOnDevice > 0;
    }

    public boolean anyFollowsFlags() {
        return followingFlags > 0;
    }

    /** Whether a call waits for a message that no link expects, as nothing is posted for it. */
    public boolean anyProbing() {
        return probing > 0;
    }

    /** Needs no lock. */
    public DeviceCalls deviceCalls() {
        return deviceCalls;
    }

    /** Whether a trace or the flight recorder wants to hear of each call. */
    public boolean isRecorded() {
        return trace != null || (FlightRecorder.isInitialized() && OperationEvent.beginIfEnabled() != null);
    }

    /** The calls in flight that use memory of this scope. */
    public List<GroupCall> usersOf(MemorySegment.Scope scope) {
        return bufferUsers.of(scope);
    }

    /** How many calls the groups' tallies have counted. */
    public long callsEnded() {
        return callsEnded;
    }

    void countCall() {
        callsEnded++;
    }

    public void begin(GroupCall call) {
        bufferUsers.add(call);
        inFlight++;
        probing += call.verb == Verb.PROBE ? 1 : 0;
        followingFlags += call.followsFlags() ? 1 : 0;
        if (call.isOnDevice()) {
            inFlightOnDevice++;
            deviceCalls.add(call);
        }
        // Loading the event's class starts the flight recorder's machinery, which most jobs should not pay for.
        if (FlightRecorder.isInitialized()) {
            call.event = OperationEvent.beginIfEnabled();
        }
        call.recorded = trace != null || call.event != null;
        if (call.recorded) {
            call.beginRecording();
        }
    }

    /** Ends a call: well, if the outcome is null. */
    public void end(GroupCall call, long context, Members members, @Nullable Failure outcome) {
        bufferUsers.remove(call);
        inFlight--;
        probing -= call.verb == Verb.PROBE ? 1 : 0;
        followingFlags -= call.followsFlags() ? 1 : 0;
        if (call.isOnDevice()) {
            inFlightOnDevice--;
            deviceCalls.remove(call);
            call.abandonProducers();
        }
        if (call.recorded) {
            call.recorded = false;
            record(call, context, members, outcome);
        }
        call.finish(outcome);
    }

    @SuppressWarnings("EnumOrdinal") // The record's header lists the names in this order.
    private void record(GroupCall call, long context, Members members, @Nullable Failure outcome) {
        if (trace != null) {
            long details = TraceEntry.details(
                    call instanceof Message ? TraceEntry.Activity.MESSAGE : TraceEntry.Activity.COLLECTIVE,
                    call.verb.ordinal(),
                    call.algorithm,
                    call.waitedFor,
                    outcome != null);
            trace.add(
                    call.startedAt, System.nanoTime(), context, call.sequence, call.bytes(), call.waitedNanos, details);
        }
        OperationEvent event = call.event;
        if (event != null) {
            call.event = null;
            event.finish(call, context, members, signatures, outcome);
        }
    }

    /** For when every group has been aborted, as an error may have come between a count and its call. */
    public void clear() {
        inFlight = 0;
        probing = 0;
        followingFlags = 0;
        if (inFlightOnDevice != 0) {
            deviceCalls.clear();
        }
        inFlightOnDevice = 0;
    }
}
