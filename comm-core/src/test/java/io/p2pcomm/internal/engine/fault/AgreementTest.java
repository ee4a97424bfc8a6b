package io.p2pcomm.internal.engine.fault;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.call.Members;
import java.time.Duration;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Ranks on one thread, whose notices and deaths come in a seeded random order. */
class AgreementTest {
    private static final int SIZE = 5;

    private static final class Member {
        final RecordedLinks links = new RecordedLinks(SIZE);
        final Roster roster;
        final FailureDetector detector;
        final Agreement agreement;
        boolean dead;

        Member(int rank) {
            Members members = new Members(IntStream.range(0, SIZE).toArray(), SIZE, rank);
            roster = new Roster(0, members, links);
            detector = new FailureDetector(
                    rank, SIZE, links, new ScriptedWitnesses(), Duration.ofSeconds(1), Duration.ofSeconds(1), 0);
            agreement = new Agreement(roster, detector);
        }
    }

    private final List<Member> members =
            IntStream.range(0, SIZE).mapToObj(Member::new).toList();

    static IntStream seeds() {
        return IntStream.range(0, 200);
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void survivorsDecideAlikeWheneverTheOthersDie(int seed) {
        Random random = new Random(seed);
        int[] diesAt = {-1, -1, -1, random.nextInt(60), random.nextInt(60)};
        for (int step = 0; step < 2000; step++) {
            int rank = random.nextInt(SIZE);
            Member member = members.get(rank);
            if (!member.dead && diesAt[rank] >= 0 && step >= diesAt[rank]) {
                member.dead = true;
                // What it had yet to write is lost, so some ranks hear its last proposal and some do not.
                member.links.told.clear();
            }
            if (member.dead) {
                learnOfDeath(members.get(random.nextInt(SIZE)), rank);
            } else {
                member.agreement.step(0);
                deliverOne(rank, _ -> true);
            }
        }
        Agreement.View decided = members.getFirst().agreement.decision();
        assertNotNull(decided);
        assertTrue(decided.isMajorityOf(SIZE));
        for (int survivor = 0; survivor < 3; survivor++) {
            assertEquals(decided, members.get(survivor).agreement.decision());
            assertTrue(decided.alive().get(survivor));
        }
    }

    @Test
    void onlyTheLargerSideOfAPartitionHasAMajority() {
        for (int rank = 0; rank < SIZE; rank++) {
            for (int other = 0; other < SIZE; other++) {
                if ((rank < 2) != (other < 2)) {
                    members.get(rank).detector.onDown(new Failure(Failure.Kind.SILENT, other, "cut off"));
                }
            }
        }
        for (int step = 0; step < 100; step++) {
            int rank = step % SIZE;
            members.get(rank).agreement.step(0);
            deliverOne(rank, peer -> (rank < 2) == (peer < 2));
        }
        assertEquals(
                List.of(false, false, true, true, true),
                members.stream()
                        .map(member -> member.agreement.decision().isMajorityOf(SIZE))
                        .toList());
    }

    /** Sets of ranks are written as bits, with rank 0 last. */
    @ParameterizedTest
    @CsvSource({
        "00011, 00000, false",
        "00011, 10000, true",
        "01100, 10000, false",
        "00110, 00001, true",
        "10000, 01110, false"
    })
    void exactlyHalfGoesOnIfItHasTheLowestRankThatHasNotEnded(String alive, String gone, boolean goesOn) {
        assertEquals(goesOn, new Agreement.View(bits(alive), bits(gone)).isMajorityOf(SIZE));
    }

    private static BitSet bits(String binary) {
        return BitSet.valueOf(new long[] {Long.parseLong(binary, 2)});
    }

    private static void learnOfDeath(Member learner, int dead) {
        Failure death = new Failure(Failure.Kind.EXITED, dead, "it died");
        learner.detector.onDown(death);
        learner.roster.markLost(dead, death);
    }

    private void deliverOne(int sender, IntPredicate reachable) {
        RecordedLinks.Told next = members.get(sender).links.told.poll();
        if (next != null && reachable.test(next.peer())) {
            members.get(next.peer()).agreement.onNotice(sender, next.notice());
        }
    }
}
