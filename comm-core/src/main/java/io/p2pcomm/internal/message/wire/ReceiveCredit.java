package io.p2pcomm.internal.message.wire;

/** Holds one peer to its limits on eager bytes and on offers, and says when to give it credit back. */
public final class ReceiveCredit {
    private final int window;

    /** Credit that the peer has spent and not been given back. */
    private long spent;

    /** The part of {@link #spent} whose messages are no longer kept here. */
    private long freed;

    private int taggedOffers;
    private int collectiveOffers;
    private int offerLimit = Wire.FIRST_OFFER_LIMIT;

    public ReceiveCredit(int window) {
        this.window = window;
    }

    /** Whether the peer may send an eager message of this size now. */
    public boolean allows(long payloadBytes) {
        return spent + payloadBytes + Wire.EAGER_OVERHEAD <= window;
    }

    public void onEager(long payloadBytes) {
        if (!allows(payloadBytes)) {
            throw new ProtocolException("sent more than its credit of " + window + " bytes");
        }
        spent += payloadBytes + Wire.EAGER_OVERHEAD;
    }

    /**
     * Notes that an eager message was delivered or dropped. Credit goes back half a window at a time, to save frames.
     *
     * @return how much credit the caller has to send to the peer now, which is usually none
     */
    public long releaseEager(long payloadBytes) {
        freed += payloadBytes + Wire.EAGER_OVERHEAD;
        if (freed < window / 2) {
            return 0;
        }
        long returned = freed;
        spent -= returned;
        freed = 0;
        return returned;
    }

    public void onOffer(boolean tagged) {
        int most = tagged ? offerLimit + Wire.OFFER_SLACK : Wire.MAX_COLLECTIVE_OFFERS;
        if ((tagged ? ++taggedOffers : ++collectiveOffers) > most) {
            throw new ProtocolException("offered more than " + most + " messages at once");
        }
    }

    /** Notes that an offer was matched or dropped. */
    public void releaseOffer(boolean tagged) {
        if (tagged) {
            taggedOffers--;
        } else {
            collectiveOffers--;
        }
    }

    /** Whether the peer may be holding point-to-point messages back. */
    public boolean isAtOfferLimit() {
        return taggedOffers >= offerLimit && offerLimit < Wire.MAX_WAITING_SENDS;
    }

    /** Returns the new limit, which the caller has to send to the peer. */
    public int raiseOfferLimit() {
        offerLimit *= 2;
        return offerLimit;
    }
}
