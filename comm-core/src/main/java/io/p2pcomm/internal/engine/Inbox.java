package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.group.GroupNews;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.engine.progress.ErrorBoundary;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;

/** Takes all that peers send beside messages, in the middle of a link's work, and has it acted on afterwards. */
final class Inbox implements Messenger.Observer {
    private final DeferredEvents events;
    private final ErrorBoundary boundary;
    private final FailureDetector detector;
    private final GroupNews groupNews;
    private final Signatures signatures;
    private final ExitAnnouncer exits;
    private final StatusService status;
    private final Tracing tracing;

    Inbox(
            DeferredEvents events,
            ErrorBoundary boundary,
            FailureDetector detector,
            GroupNews groupNews,
            Signatures signatures,
            ExitAnnouncer exits,
            StatusService status,
            Tracing tracing) {
        this.events = events;
        this.boundary = boundary;
        this.detector = detector;
        this.groupNews = groupNews;
        this.signatures = signatures;
        this.exits = exits;
        this.status = status;
        this.tracing = tracing;
    }

    @Override
    public void onNotice(int peer, Frame frame, byte[] payload) {
        Notice notice = Notice.read(frame, payload);
        events.add(() -> {
            try {
                act(peer, notice);
            } catch (ProtocolException nonsense) {
                detector.onNonsense(peer, nonsense);
            }
        });
    }

    private void act(int sender, Notice notice) {
        if (detector.isDown(sender)) {
            return;
        }
        switch (notice.topic()) {
            case EVICTED, CUT_OFF, LEAVES_OUT, ENDED -> detector.onNotice(sender, notice, System.nanoTime());
            case OPERATOR -> signatures.learn((int) notice.tag(), notice.text());
            case EXIT_SEEN -> exits.onSeenBy(sender);
            case STATUS_ASKED -> status.onAsked(sender, notice);
            case STATUS_TOLD -> status.onTold(sender, notice);
            case TIME_ASKED -> tracing.onAsked(sender, notice);
            case TIME_TOLD -> tracing.onTold(notice, System.nanoTime());
            case EXITING -> {
                detector.expectToClose(sender);
                groupNews.onExiting(sender, notice);
                exits.acknowledge(sender, notice);
            }
            default -> groupNews.onNotice(sender, notice);
        }
    }

    @Override
    public void onGoodbye(int peer) {
        events.add(() -> detector.onGoodbye(peer));
    }

    @Override
    public void onEnd(int peer, FrameSink.Ending ending, String detail) {
        try {
            Runnable event = () -> detector.onEnd(peer, ending, detail, System.nanoTime());
            if (ending == FrameSink.Ending.SEVERED) {
                events.addUrgent(event);
            } else {
                events.addLast(event);
            }
        } catch (RuntimeException | Error thrown) {
            onFault(thrown);
        }
    }

    @Override
    public void onFault(Throwable fault) {
        boundary.record(fault);
    }
}
