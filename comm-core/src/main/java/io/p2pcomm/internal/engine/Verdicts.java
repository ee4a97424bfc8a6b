package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.wire.ProtocolException;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import java.util.ArrayDeque;

/**
 * News that ends things, held until no link is in the middle of its work and all data that came before it has been used.
 * Ends of connections come last: a peer's goodbye, or its word on who is really at fault, may still be in its ring.
 */
final class Verdicts implements Messenger.Listener {
    private final Engine engine;
    private final ArrayDeque<Runnable> urgent = new ArrayDeque<>();
    private final ArrayDeque<Runnable> news = new ArrayDeque<>();
    private final ArrayDeque<Runnable> ends = new ArrayDeque<>();
    private boolean anyUrgent;
    private boolean any;

    Verdicts(Engine engine) {
        this.engine = engine;
    }

    boolean any() {
        return any;
    }

    /** Whether received data may be wrong. No operation succeeds until that has been dealt with. */
    boolean isUrgent() {
        return anyUrgent;
    }

    void add(Runnable verdict) {
        news.add(verdict);
        any = true;
    }

    void addUrgent(Runnable verdict) {
        urgent.add(verdict);
        anyUrgent = true;
        any = true;
    }

    void deliver() {
        deliverUrgent();
        engine.drainLinks();
        while (!urgent.isEmpty() || !news.isEmpty() || !ends.isEmpty()) {
            deliverUrgent();
            Runnable next = news.isEmpty() ? ends.poll() : news.poll();
            if (next != null) {
                next.run();
                // A shrink has to see a decision before it sees its sender leave.
                engine.testConditions();
            }
        }
        any = false;
    }

    private void deliverUrgent() {
        for (Runnable verdict; (verdict = urgent.poll()) != null; ) {
            verdict.run();
        }
        anyUrgent = false;
    }

    /** Acts on a peer's word, and gives the peer up if that makes no sense. */
    void guarded(int peer, Runnable action) {
        try {
            action.run();
        } catch (ProtocolException nonsense) {
            engine.liveness.onDown(new Failure(Failure.Kind.SILENT, peer, "it " + nonsense.getMessage()));
        }
    }

    @Override
    public void onNotice(int peer, Frame frame, byte[] payload) {
        Notice notice = Notice.read(frame, payload);
        add(() -> guarded(peer, () -> engine.groups.onNotice(peer, notice)));
    }

    @Override
    public void onGoodbye(int peer) {
        add(() -> engine.liveness.onGoodbye(peer));
    }

    @Override
    public void onEnd(int peer, FrameSink.Ending ending, String detail) {
        Runnable verdict = () -> engine.liveness.onEnd(peer, ending, detail);
        if (ending == FrameSink.Ending.SEVERED) {
            addUrgent(verdict);
        } else {
            ends.add(verdict);
            any = true;
        }
    }

    @Override
    public void onFault(Throwable fault) {
        addUrgent(() -> engine.groups.all().forEach(group -> group.abort(fault)));
    }
}
