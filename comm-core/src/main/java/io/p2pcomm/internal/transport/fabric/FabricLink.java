package io.p2pcomm.internal.transport.fabric;

import io.p2pcomm.CommException;
import io.p2pcomm.internal.memory.Memory;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.FrameSink;
import io.p2pcomm.internal.transport.Link;
import io.p2pcomm.internal.transport.fabric.FabricEndpoint.Destination;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A link over the rank's {@link Fabric}, whose frames arrive while the rank polls that.
 *
 * <p>The two ends report to each other over TCP. A report has the epoch as its context, the count of frames delivered as its tag,
 * the count of frames on their way as its signature, flags as its count, and the endpoint's card as its payload.
 */
public final class FabricLink implements Link {
    private static final int TELLS = 1;
    private static final int ASKS = 2;
    private static final int ANSWERS = 4;

    private final Fabric fabric;
    private final int peer;
    private final SendWindow sends;
    private final StallClock stall = new StallClock();
    private @Nullable ReceiveWindow receives;
    private @Nullable FrameSink sink;
    private @Nullable FabricControl control;

    /** The peer's card for this epoch, until the endpoint has made a destination of it. */
    private byte @Nullable [] card;

    private @Nullable Destination destination;
    private boolean greets = true;
    private boolean heard;
    private boolean severed;
    private int reportDue;
    private long promised;

    /** Whether the fabric has this link in its list of those that need a turn. */
    boolean awaitsTurn;

    FabricLink(Fabric fabric, int peer, SendWindow sends) {
        this.fabric = fabric;
        this.peer = peer;
        this.sends = sends;
    }

    /** Takes the peer's {@link Fabric#card} while the ranks join, and greets it. */
    public void connect(byte[] peersCard) {
        card = peersCard;
        requestTurn();
    }

    /** Whether this end has sent its greeting, and has had the peer's. */
    public boolean hasMet() {
        return heard && !greets;
    }

    /** Takes the TCP connection to the peer, and returns the link to use in its place. Comes before {@link #open}. */
    public Link beside(Link tcp) {
        control = new FabricControl(this, tcp);
        return control;
    }

    @Override
    public String name() {
        return "libfabric " + fabric.provider;
    }

    @Override
    public int maxPayload() {
        return fabric.memory.longBytes;
    }

    @Override
    public void open(FrameSink sink) {
        this.sink = sink;
        this.receives = new ReceiveWindow(fabric.memory, peer, sink, this::onReceived);
    }

    /** Asks for a payload before the provider is polled again, as ofi_rxm crashes if it has dropped the connection in between. */
    private void onReceived() {
        FabricEndpoint endpoint = fabric.endpoint();
        if (endpoint != null && !severed) {
            Objects.requireNonNull(receives).post(endpoint);
        }
        requestTurn();
    }

    @Override
    public boolean write(Frame frame, Memory payload, long offset, long content) {
        if (severed || !sends.add(frame, payload, offset)) {
            return false;
        }
        try {
            if (!post()) {
                requestTurn();
            }
        } catch (RuntimeException | Error thrown) {
            // The frame has been taken, which the caller has to know when it cancels the send.
            Objects.requireNonNull(sink).onFault(thrown);
        }
        return true;
    }

    @Override
    public boolean needsPoller() {
        return true;
    }

    @Override
    public long mark() {
        return sends.written();
    }

    @Override
    public boolean passed(long mark) {
        sends.retire(fabric.wipesRings());
        return sends.passed() >= mark;
    }

    @Override
    public boolean wouldSurviveExit() {
        return severed || sends.acknowledged() == sends.written();
    }

    /** A provider's own copy would end the JVM on a mapped file that has been cut short. */
    @Override
    public boolean mayLandIn(Memory memory, int length) {
        return memory.suitsDriver(length);
    }

    @Override
    public void copyUnsent() {
        if (sends.exposesCaller()) {
            fabric.closeEndpoint();
        }
        if (!severed) {
            sends.copyCallers();
        }
    }

    @Override
    public void abandonLanding() {
        if (receives != null) {
            if (receives.exposesCaller()) {
                fabric.closeEndpoint();
            }
            receives.abandonLanding();
        }
    }

    @Override
    public void sever() {
        if (sends.exposesCaller() || (receives != null && receives.isPosted())) {
            fabric.closeEndpoint();
        } else if (!severed) {
            // The peer's unfinished messages may be holding slots.
            fabric.renewSoon();
        }
        severed = true;
    }

    @Override
    public void close() {
        if (control != null) {
            control.close();
        }
        sever();
    }

    boolean isSevered() {
        return severed;
    }

    void requestTurn() {
        fabric.requestTurn(this);
    }

    /** Does what was left to do. Returns whether some of that has to be tried again. */
    boolean turn() {
        boolean posted = severed || post();
        boolean reported = severed || reportDue == 0 || report();
        boolean holdsNews = control != null && control.release(severed ? Long.MAX_VALUE : delivered());
        return !posted || !reported || holdsNews;
    }

    private long delivered() {
        return receives == null ? 0 : receives.delivered();
    }

    /** Gives the provider all that is waiting for it. Returns false if it did not take all. */
    private boolean post() {
        FabricEndpoint endpoint = fabric.endpoint();
        if (endpoint == null) {
            return false;
        }
        if (card != null) {
            destination = endpoint.resolve(card);
            card = null;
        }
        boolean receiving = receives == null || receives.post(endpoint);
        if (destination == null) {
            // The peer's report will ask for another turn.
            return receiving;
        }
        boolean told = sends.post(endpoint, destination, delivered());
        if (!told && (greets || (receives != null && receives.owesAcknowledgement()))) {
            if (!endpoint.inject(destination, fabric.acknowledgement(delivered()), FabricHeader.BYTES)) {
                return false;
            }
            told = true;
        }
        greets = false;
        if (told && receives != null) {
            receives.onAcknowledged();
        }
        return receiving && !sends.hasUnposted();
    }

    void onMessage(long address, long bytes) {
        heard = true;
        if (severed || receives == null) {
            return;
        }
        long number = Words.get(address + FabricHeader.NUMBER);
        if (!acknowledge(Words.get(address + FabricHeader.ACKNOWLEDGED))
                || (number != FabricHeader.NO_FRAME && !receives.onMessage(number, address, bytes))) {
            end("what came from it over libfabric made no sense");
        }
    }

    private boolean acknowledge(long delivered) {
        boolean sensible = sends.acknowledge(delivered);
        sends.retire(fabric.wipesRings());
        return sensible;
    }

    private void end(String why) {
        Objects.requireNonNull(sink).onEnd(FrameSink.Ending.BROKEN, why);
    }

    void onEndpointClosed() {
        card = null;
        destination = null;
        sends.rewind();
        if (receives != null) {
            receives.rewind();
        }
        reportDue |= TELLS;
    }

    /** Asks the peer what it has delivered, if frames have gone unacknowledged since the last check. */
    void check(long now) {
        if (stall.check(sends.acknowledged(), sends.written(), now) && !severed) {
            reportDue |= ASKS;
            requestTurn();
        }
    }

    /** Tells the peer how many frames to expect before whatever comes next over TCP. */
    void promise() {
        if (!severed && sends.passed() > promised) {
            report();
        }
    }

    /** Returns whether the connection had room. */
    private boolean report() {
        FabricEndpoint endpoint = fabric.endpoint();
        byte[] ownCard = endpoint == null ? new byte[0] : endpoint.card();
        long sent = Math.max(promised, sends.passed());
        Frame report =
                new Frame().set(FabricControl.REPORT, ownCard.length, fabric.epoch(), delivered(), sent, reportDue);
        if (!Objects.requireNonNull(control).write(report, Memory.of(ownCard), 0, UNIQUE)) {
            return false;
        }
        promised = sent;
        reportDue = endpoint == null ? TELLS : 0;
        return true;
    }

    void onReport(Frame report, byte[] peersCard) {
        if (severed) {
            return;
        }
        fabric.advanceTo(report.context);
        if (report.context == fabric.epoch() && destination == null && peersCard.length > 0) {
            card = peersCard;
        }
        if (!acknowledge(report.tag)) {
            end("it acknowledged frames that were never sent");
        }
        reportDue |= (report.count & ASKS) == 0 ? 0 : ANSWERS;
        if ((report.count & ANSWERS) != 0) {
            onAnswer();
        }
        requestTurn();
    }

    /** Halfway to the limit, it tries the links to other ranks, to learn whose card is at fault. */
    private void onAnswer() {
        long before = stall.stalledNanos();
        stall.onAnswer(sends.acknowledged(), System.nanoTime());
        long stalledNanos = stall.stalledNanos();
        if (before <= fabric.stallNanos / 2 && stalledNanos > fabric.stallNanos / 2) {
            Frame trial = new Frame().set(FabricHeader.TRIAL, 0, 0, 0, 0, 0);
            fabric.witnessesFor(this).forEach(witness -> witness.write(trial, Memory.EMPTY, 0, UNIQUE));
        }
        if (before <= fabric.stallNanos && stalledNanos > fabric.stallNanos) {
            giveUp();
        }
    }

    /** A rank whose own card has failed can still speak over TCP, and must not have a healthy peer evicted. */
    private void giveUp() {
        List<FabricLink> witnesses = fabric.witnessesFor(this);
        String stalled = " over " + name() + " stalled for the peer timeout";
        if (!witnesses.isEmpty()
                && witnesses.stream().allMatch(other -> other.stall.stalledNanos() > fabric.stallNanos / 8)) {
            Objects.requireNonNull(sink)
                    .onFault(new CommException("a transfer to rank " + peer + " of the job" + stalled
                            + ", and this rank reaches no other that way either" + fabric.lastError()));
        } else {
            end("a transfer to it" + stalled + ", though it answers over TCP" + fabric.lastError());
        }
    }
}
