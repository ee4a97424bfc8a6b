package io.p2pcomm.internal.engine.group;

import io.p2pcomm.Received;
import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Shortcut;
import io.p2pcomm.internal.message.match.TaggedMailbox;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.transport.Frame;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Does a group's point-to-point call whole by a {@link Shortcut}, so that it never becomes a {@link Message}. Whenever
 * anything is out of the ordinary it declines, having changed nothing. Needs the rank's lock, and buffers that the
 * shortcut {@linkplain Shortcut#suits suits}.
 */
public final class ShortMessages {
    private final Messenger messenger;
    private final DeferredEvents events;
    private final CallLedger ledger;
    private final boolean crowded;
    private final Members members;
    private final Roster roster;
    private final TaggedMailbox mailbox;
    private final MessageHistory history;
    private final Tally tally;
    private final ArrayDeque<Message> unstarted;
    private final Frame header = new Frame();

    /** @param unstarted the group's earlier calls that have yet to start, which must not be overtaken */
    ShortMessages(
            RankServices rank,
            Members members,
            Roster roster,
            TaggedMailbox mailbox,
            MessageHistory history,
            Tally tally,
            ArrayDeque<Message> unstarted) {
        this.messenger = rank.messenger();
        this.events = rank.events();
        this.ledger = rank.ledger();
        this.crowded = rank.tuning().crowdedHere();
        this.members = members;
        this.roster = roster;
        this.mailbox = mailbox;
        this.history = history;
        this.tally = tally;
        this.unstarted = unstarted;
    }

    /** Returns whether it has sent the buffer. */
    public boolean send(Buffer buffer, int peer, long tag) {
        Shortcut shortcut = shortcutTo(peer);
        label(buffer, tag, buffer.count());
        if (shortcut == null || !shortcut.send(header, buffer.memory(), 0)) {
            return false;
        }
        history.addWhole(Verb.SEND, peer, tag);
        tally.addCall(buffer.memory().bytes(), 0);
        return true;
    }

    /** Takes the peer's next frame if that is the message. It waits a moment if the rank has nothing else to do. */
    public @Nullable Received receive(Buffer buffer, int peer, long tag) {
        Shortcut shortcut = shortcutTo(peer);
        int room = (int) buffer.memory().bytes();
        if (shortcut == null || !shortcut.canReceive(mailbox, tag, room)) {
            return null;
        }
        int bytes = shortcut.awaitLength(crowded || ledger.any() ? 1 : Shortcut.LOOKS);
        if (bytes < 0 || bytes > room) {
            return null;
        }
        int count = bytes >> Integer.numberOfTrailingZeros(buffer.type().byteSize());
        label(buffer, tag, count);
        long payload = shortcut.await(header, 1);
        if (payload == Shortcut.DECLINED) {
            return null;
        }
        buffer.memory().copyFrom(payload, 0, bytes);
        shortcut.taken(bytes);
        history.addWhole(Verb.RECV, peer, tag);
        tally.addCall(0, bytes);
        return new Received(peer, count);
    }

    private @Nullable Shortcut shortcutTo(int peer) {
        boolean ordinary = unstarted.isEmpty() && !events.any() && !roster.anyGone() && !ledger.isRecorded();
        return ordinary ? messenger.shortcutTo(members.jobRank(peer)) : null;
    }

    /** Fills in the header of a send of so many of the buffer's elements. */
    private void label(Buffer buffer, long tag, long count) {
        long signature = Signatures.pack(Verb.SEND, -1, buffer.type(), Shape.NO_ROOT, 0);
        Shortcut.label(header, mailbox.context(), tag, signature, count);
        header.length = (int) count * buffer.type().byteSize();
    }
}
