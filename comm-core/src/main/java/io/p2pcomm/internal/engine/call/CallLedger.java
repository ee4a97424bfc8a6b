package io.p2pcomm.internal.engine.call;

import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;

/** Counts the calls in flight on all of a rank's groups, and ends each. Needs the rank's lock. */
public final class CallLedger {
    private final Signatures signatures;
    private final DeviceCalls deviceCalls = new DeviceCalls();
    private int inFlight;
    private int inFlightOnDevice;
    private int followingFlags;

    public CallLedger(Signatures signatures) {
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

    /** Needs no lock. */
    public DeviceCalls deviceCalls() {
        return deviceCalls;
    }

    /** Whether the flight recorder wants an event for each call. */
    public boolean isRecorded() {
        return FlightRecorder.isInitialized() && OperationEvent.beginIfEnabled() != null;
    }

    public void begin(GroupCall call) {
        inFlight++;
        followingFlags += call.followsFlags() ? 1 : 0;
        if (call.isOnDevice()) {
            inFlightOnDevice++;
            deviceCalls.add(call);
        }
        // Loading the event's class starts the flight recorder's machinery, which most jobs should not pay for.
        if (FlightRecorder.isInitialized()) {
            call.event = OperationEvent.beginIfEnabled();
        }
    }

    /** Ends a call: well, if the outcome is null. */
    public void end(GroupCall call, Members members, @Nullable Failure outcome) {
        inFlight--;
        followingFlags -= call.followsFlags() ? 1 : 0;
        if (call.isOnDevice()) {
            inFlightOnDevice--;
            deviceCalls.remove(call);
            call.abandonProducers();
        }
        OperationEvent event = call.event;
        if (event != null) {
            call.event = null;
            event.finish(call, members, signatures, outcome);
        }
        call.finish(outcome);
    }

    /** For when every group has been aborted, as an error may have come between a count and its call. */
    public void clear() {
        inFlight = 0;
        followingFlags = 0;
        if (inFlightOnDevice != 0) {
            deviceCalls.clear();
        }
        inFlightOnDevice = 0;
    }
}
