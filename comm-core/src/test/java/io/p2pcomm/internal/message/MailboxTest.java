package io.p2pcomm.internal.message;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;

import io.p2pcomm.internal.message.wire.Wire;
import io.p2pcomm.internal.transport.Frame;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MailboxTest {
    private final Mailboxes mailboxes = new Mailboxes(3);

    private static Envelope message(int source, long tag) {
        Envelope envelope = new Envelope(source);
        envelope.describeEager(new Frame().set(Wire.EAGER, 0, 0, tag, 0, 0));
        return envelope;
    }

    /** The model is two lists that are searched from the front. */
    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3, 4, 5})
    void taggedMessagesMatchAsIfTheOldestWereSearchedFor(int seed) {
        TaggedMailbox mailbox = (TaggedMailbox) mailboxes.tagged(0);
        Random random = new Random(seed);
        List<Posting> posted = new ArrayList<>();
        List<Envelope> kept = new ArrayList<>();
        for (int step = 0; step < 5000; step++) {
            int source = random.nextInt(3);
            long tag = random.nextInt(3);
            int action = random.nextInt(11);
            if (action < 5) {
                Posting expected = takeFirst(posted, each -> each.tag == tag && each.accepts(source));
                assertSame(expected, mailbox.match(source, tag));
                if (expected == null) {
                    kept.add(message(source, tag));
                    mailbox.keep(kept.getLast());
                }
            } else if (action < 10) {
                BitSet several = BitSet.valueOf(new long[] {1 + random.nextInt(7)});
                Posting posting = random.nextBoolean() ? new Posting(null, source) : new Posting(null, several);
                Envelope expected = takeFirst(kept, each -> each.tag == tag && posting.accepts(each.source));
                assertSame(expected, mailbox.post(posting, tag));
                if (expected == null) {
                    posted.add(posting);
                }
            } else if (!posted.isEmpty()) {
                mailbox.withdraw(posted.remove(random.nextInt(posted.size())));
            }
            assertEquals(
                    posted.stream().anyMatch(each -> each.accepts(source)), mailboxes.hasTaggedReceiveFrom(source));
        }
        List<Envelope> dropped = new ArrayList<>();
        mailbox.close(dropped::add);
        assertEquals(Set.copyOf(kept), Set.copyOf(dropped));
    }

    private static <T> T takeFirst(List<T> list, Predicate<T> wanted) {
        T found = list.stream().filter(wanted).findFirst().orElse(null);
        list.remove(found);
        return found;
    }

    @Test
    void aTagThatIsNoLongerUsedTakesNoMemory() {
        TaggedMailbox mailbox = (TaggedMailbox) mailboxes.tagged(0);
        for (int tag = 0; tag < 1000; tag++) {
            mailbox.post(tag % 2 == 0 ? new Posting(null, 1) : new Posting(null, BitSet.valueOf(new long[] {3})), tag);
            assertNotNull(mailbox.match(1, tag));
        }
        assertEquals(1, mailbox.laneCount());
    }

    @Test
    void aMessageOfALaterCollectiveWaitsAndOneOfAnEarlierMatches() {
        CollectiveMailbox mailbox = mailboxes.collective(0);
        Posting fifth = new Posting(null, 1);
        assertNull(mailbox.post(fifth, 5));
        assertNull(mailbox.match(1, 6));
        assertNull(mailbox.match(2, 5));
        assertSame(fifth, mailbox.match(1, 4));

        Envelope seventh = message(1, 7);
        mailbox.keep(seventh);
        assertNull(mailbox.post(fifth, 6));
        mailbox.withdraw(fifth);
        assertSame(seventh, mailbox.post(fifth, 7));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3})
    void theMessagesOfEachPassMatchInTheirOwnOrder(int seed) {
        CollectiveMailbox mailbox = mailboxes.collective(0);
        Random random = new Random(seed);
        List<Posting> posted = new ArrayList<>();
        List<Envelope> kept = new ArrayList<>();
        for (int step = 0; step < 5000; step++) {
            long tag = CollectiveMailbox.tag(9, random.nextInt(3));
            if (kept.size() < 4 && (posted.size() >= 4 || random.nextBoolean())) {
                Posting expected = takeFirst(posted, each -> each.tag == tag);
                assertSame(expected, mailbox.peek(1, tag));
                assertSame(expected, mailbox.match(1, tag));
                if (expected == null) {
                    kept.add(message(1, tag));
                    mailbox.keep(kept.getLast());
                }
            } else {
                Posting posting = new Posting(null, 1);
                Envelope expected = takeFirst(kept, each -> each.tag == tag);
                assertSame(expected, mailbox.post(posting, tag));
                if (expected == null) {
                    posted.add(posting);
                }
            }
            assertNull(mailbox.oldestAfter(1, 9));
        }
    }
}
