package io.p2pcomm.internal.engine.group;

import io.p2pcomm.Received;
import io.p2pcomm.internal.engine.call.CallLedger;
import io.p2pcomm.internal.engine.call.Members;
import io.p2pcomm.internal.engine.call.Message;
import io.p2pcomm.internal.engine.call.Signatures;
import io.p2pcomm.internal.engine.call.Tally;
import io.p2pcomm.internal.engine.call.Verb;
import io.p2pcomm.internal.engine.fault.Roster;
import io.p2pcomm.internal.engine.progress.Core;
import io.p2pcomm.internal.engine.progress.DeferredEvents;
import io.p2pcomm.internal.memory.Buffer;
import io.p2pcomm.internal.memory.Words;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.Shortcut;
import io.p2pcomm.internal.message.TaggedMailbox;
import io.p2pcomm.internal.schedule.Shape;
import io.p2pcomm.internal.transport.Frame;
import io.p2pcomm.internal.transport.SharedRing;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Does a group's point-to-point call whole by a {@link Shortcut}, so that it never becomes a {@link Message}. Whenever
 * anything is out of the ordinary it declines, having taken no message. Needs the rank's lock, and buffers that the
 * shortcut {@linkplain Shortcut#suits suits}.
 */
public final class ShortMessages {

    private final Messenger messenger;
    private final DeferredEvents events;
    private final CallLedger ledger;
    private final Core core;
    private final Members members;
    private final Roster roster;
    private final TaggedMailbox mailbox;
    private final MessageHistory history;
    private final Tally tally;
    private final ArrayDeque<Message> unstarted;
    private final Frame header = new Frame();

    /** The last answer, which the next is often equal to. */
    private Received received = new Received(0, 0);

    /** @param unstarted the group's earlier calls that have yet to start, which must not be overtaken */
    ShortMessages(
            Rank rank,
            Members members,
            Roster roster,
            TaggedMailbox mailbox,
            MessageHistory history,
            Tally tally,
            ArrayDeque<Message> unstarted) {
        this.messenger = rank.execution.messenger();
        this.events = rank.execution.events();
        this.ledger = rank.ledger;
        this.core = rank.core;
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
        if (shortcut == null || !shortcut.send(header, buffer.memory())) {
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

        int bytes = awaitLength(shortcut.ring(), peer);
        if (bytes < 0 || bytes > room) {
            return null;
        }
        int count = bytes >> Integer.numberOfTrailingZeros(buffer.type().byteSize());
        label(buffer, tag, count);
        if (!shortcut.receive(header, buffer.memory())) {
            return null;
        }
        history.addWhole(Verb.RECV, peer, tag);
        tally.addCall(0, bytes);
        if (received.source() != peer || received.count() != count) {
            received = new Received(peer, count);
        }
        return received;
    }

    /** Whether frames wait for room in the peer's ring, as the credit for a message that was received may. */
    public boolean owesFramesTo(int peer) {
        return messenger.peer(members.jobRank(peer)).hasOutput();
    }

    private int awaitLength(SharedRing ring, int peer) {
        long address = ring.nextFlag();
        long flag = Words.getAcquire(address);
        if (ring.lengthOfNext(flag) < 0 && !ledger.any()) {
            tally.addWaitFor(peer, core.awaitChange(address, flag));
            flag = Words.getAcquire(address);
        }
        return ring.lengthOfNext(flag);
    }

    private @Nullable Shortcut shortcutTo(int peer) {
        boolean ordinary = unstarted.isEmpty() && !events.any() && !roster.anyGone() && !ledger.isRecorded();
        return ordinary ? messenger.shortcutTo(members.jobRank(peer)) : null;
    }

    /** Fills in the header of a send of so many of the buffer's elements. */
    private void label(Buffer buffer, long tag, long count) {
        long signature = Signatures.pack(Verb.SEND, -1, buffer.type(), Shape.NO_ROOT, 0);
        Shortcut.label(header, (int) count * buffer.type().byteSize(), mailbox.context(), tag, signature, count);
    }
}
