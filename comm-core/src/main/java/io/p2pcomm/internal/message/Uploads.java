package io.p2pcomm.internal.message;

import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Pending;
import io.p2pcomm.internal.message.staging.DevicePath;
import io.p2pcomm.internal.message.wire.FrameQueue;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import java.util.ArrayDeque;

/**
 * The payloads from one peer that are on their way to a device. As each gets there, this lets the peer send more, and
 * finishes its receive if it was the last.
 */
final class Uploads {
    /** Credit goes back in lumps of this size, which saves frames. The sender always has the rest of its window. */
    private static final int CREDIT_STEP = Wire.UPLOAD_WINDOW / 4;

    /** @param credit how much of the sender's window the payload takes */
    private record Payload(Receive receive, Pending copy, int credit, boolean last) {}

    private final FrameQueue frames;
    private final DevicePath device;
    private final ActiveTransfers transfers;
    private final ArrayDeque<Payload> underWay = new ArrayDeque<>(0);
    private long creditHeld;
    private long creditDue;

    Uploads(FrameQueue frames, DevicePath device, ActiveTransfers transfers) {
        this.frames = frames;
        this.device = device;
        this.transfers = transfers;
    }

    /** Takes an eager message. */
    void startWhole(Receive receive, Memory payload, long offset) {
        start(receive, payload, offset, 0, receive.bytes, 0);
        receive.arrived = receive.bytes;
    }

    /** Takes a DATA frame. */
    void startPart(Receive receive, Frame frame, Memory payload, long offset) {
        if (creditHeld + frame.length > Wire.UPLOAD_WINDOW) {
            throw new ProtocolException("sent more for a device than the " + Wire.UPLOAD_WINDOW + " bytes it may");
        }
        start(receive, payload, offset, frame.count, frame.length, frame.length);
    }

    private void start(Receive receive, Memory payload, long offset, long messageOffset, long bytes, int credit) {
        Pending copy = receive.addDeviceCopy(device.upload(
                payload.slice(offset, bytes),
                receive.reader(),
                pinned -> receive.startOnDevice(device, pinned, messageOffset)));
        underWay.add(new Payload(receive, copy, credit, messageOffset + bytes == receive.bytes));
        creditHeld += credit;
    }

    /** Lets go of a DATA frame whose receive was cancelled. */
    void drop(Frame frame) {
        if (frame.signature != 0) {
            returnCredit(frame.length);
        }
    }

    /** Returns how many uploads have ended. */
    int pump() {
        int ended = 0;
        for (; !underWay.isEmpty() && underWay.element().copy.isDone(); ended++) {
            Payload upload = underWay.remove();
            release(upload);
            upload.receive.removeOldestDeviceCopy();
            if (upload.last && upload.receive.active) {
                transfers.finish(upload.receive);
            }
        }
        return ended;
    }

    /** Returns the credit of cancelled receives, since {@link #pump} is only called while the peer has transfers. */
    void dropCancelled() {
        while (!underWay.isEmpty() && !underWay.element().receive.active) {
            release(underWay.remove());
        }
    }

    private void release(Payload upload) {
        creditHeld -= upload.credit;
        returnCredit(upload.credit);
    }

    private void returnCredit(int bytes) {
        creditDue += bytes;
        if (creditDue >= CREDIT_STEP) {
            frames.send(Wire.UPLOADED, 0, 0, creditDue);
            creditDue = 0;
        }
    }
}
