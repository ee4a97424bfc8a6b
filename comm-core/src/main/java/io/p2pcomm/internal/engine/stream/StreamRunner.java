package io.p2pcomm.internal.engine.stream;

import io.p2pcomm.DataType;
import io.p2pcomm.internal.collective.Planner;
import io.p2pcomm.internal.engine.call.Collective;
import io.p2pcomm.internal.engine.exec.CollectiveRunner;
import io.p2pcomm.internal.engine.exec.PhaseRunner;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.schedule.Operation;
import io.p2pcomm.internal.schedule.Shape;
import java.util.Objects;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * The engine's part in a group's calls on streams. It makes no driver call.
 *
 * <p>On the staged path it runs a host collective on each piece. On the direct path the streams do everything, and it runs two
 * barriers after them, which also compare the ranks' calls. A rank that has failed releases the shared flags, and streams then
 * run on garbage. The first barrier shows that every stream has passed the call; the second, that no rank had failed by then.
 */
public final class StreamRunner implements CollectiveRunner {
    private static final int BARRIERS = 2;

    private final PhaseRunner phases;
    private final DeferredEvents events;
    private final Planner planner;

    /** Held by a caller's thread from before its call takes a place in the order until all its steps are queued. */
    private final ReentrantLock callers = new ReentrantLock();

    /** These two are changed under both locks. */
    private boolean setUp;

    private @Nullable StreamChannel channel;

    private @Nullable StreamCall call;
    private long exchangesDone;
    private boolean exchanging;

    public StreamRunner(PhaseRunner phases, DeferredEvents events, Planner planner) {
        this.phases = phases;
        this.events = events;
        this.planner = planner;
    }

    public Lock callers() {
        return callers;
    }

    Planner planner() {
        return planner;
    }

    public boolean isSetUp() {
        return setUp;
    }

    /** Null unless the group has been set up and some rank of it can queue. */
    public @Nullable StreamChannel channel() {
        return channel;
    }

    void onSetUp(@Nullable StreamChannel made) {
        setUp = true;
        channel = made;
    }

    @Override
    public void start(Collective next) {
        call = Objects.requireNonNull(channel).oldest();
        exchangesDone = 0;
        if (!(call.path instanceof StagedPath)) {
            phases.countAsIfRun(next);
        }
    }

    @Override
    public int advance() {
        StreamChannel streams = Objects.requireNonNull(channel);
        streams.requireHealthy();
        int work = 0;
        for (; call != null; work++) {
            StreamCall current = call;
            boolean staged = current.path instanceof StagedPath;
            boolean more = exchangesDone < (staged ? current.pieces.count() : BARRIERS);
            if (exchanging) {
                work += phases.advance();
                if (phases.isRunning() || events.isUrgent()) {
                    return work;
                }
                exchanging = false;
                exchangesDone++;
                if (staged) {
                    streams.staged().onExchanged();
                }
            } else if ((staged && more) ? !streams.staged().isFilled() : !streams.hasPassed(current)) {
                return work;
            } else if (more) {
                phases.start(staged ? streams.staged().exchange(current, exchangesDone) : barrier(current));
                exchanging = true;
            } else {
                call = null;
            }
        }
        return work;
    }

    private static Collective barrier(StreamCall call) {
        return call.collective
                .standIn(0, null, null)
                .phase(Operation.BARRIER, DataType.INT8, 0, Shape.NO_ROOT, null, null);
    }

    @Override
    public boolean isRunning() {
        return call != null;
    }

    /** Lets the request of the collective that has just ended succeed. */
    public void onSucceeded() {
        Objects.requireNonNull(channel).onSucceeded();
    }

    /** The streams go on using the buffers until they have drained, which {@link #close} sees to. */
    @Override
    public void cancel() {
        phases.cancel();
        call = null;
    }

    /** See {@link StreamChannel#end}. */
    public void close() {
        if (channel != null) {
            channel.end();
        }
    }

    public boolean isDrained() {
        return channel == null || channel.isDrained();
    }

    @Override
    public String describe() {
        return exchanging ? "on a stream, " + phases.describe() : "waiting for its stream";
    }
}
