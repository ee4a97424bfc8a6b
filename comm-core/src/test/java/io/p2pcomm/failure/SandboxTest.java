package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.DataType;
import io.p2pcomm.internal.api.Internals;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** A rank in a sandbox such as gVisor, whose kernel lacks some of the ways into another process. */
@Tag("slow")
class SandboxTest {
    private static final int COUNT = 200_000;

    @Test
    void withoutProcessReadsSharedMemoryStillCarriesEverything() {
        try (Job job = new Job(List.of(ProcessRank.special(List.of()), ProcessRank.special(List.of())))) {
            job.run(_ -> Posix.removeProcessReads());

            job.join(_ -> automatic()).run(SandboxTest::checkTraffic);

            job.run(seat -> assertEquals("shm", peer(seat).link()));
        }
    }

    @Test
    void aRankThatCannotOpenThePeersDescriptorsIsSentThem() throws IOException, InterruptedException {
        // The other rank is a thread of this process, whose folder in /proc gets covered by an empty one.
        String hide = "mount -t tmpfs none /proc/" + ProcessHandle.current().pid() + " && exec \"$@\"";
        List<String> sandbox = List.of("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", hide, "sh");
        List<String> trial = Stream.concat(sandbox.stream(), Stream.of("true")).toList();
        assumeTrue(new ProcessBuilder(trial).start().waitFor() == 0, "mount namespaces cannot be made here");

        try (Job job = new Job(List.of(ProcessRank.special(sandbox), new ThreadRank()))) {
            job.join(_ -> automatic()).run(SandboxTest::checkTraffic);

            job.run(seat -> assertEquals("shm", peer(seat).link()));
        }
    }

    @Test
    void ranksInUserNamespacesOfTheirOwnShareMemory() throws IOException, InterruptedException {
        List<String> own = List.of("unshare", "--user", "--map-root-user");
        assumeTrue(
                new ProcessBuilder(Stream.concat(own.stream(), Stream.of("true"))
                                        .toList())
                                .start()
                                .waitFor()
                        == 0,
                "user namespaces cannot be made here");

        try (Job job = new Job(List.of(ProcessRank.special(own), ProcessRank.special(own)))) {
            job.join(_ -> Link.SHM.setup()).run(SandboxTest::checkTraffic);
        }
    }

    private static Setup automatic() {
        return Link.SHM.setup().and(builder -> builder.transport(Transport.AUTO));
    }

    private static Internals.PeerPath peer(Seat seat) {
        return Internals.paths(seat.comm()).peers().getFirst();
    }

    /** Large messages from ordinary memory off the heap are the ones that a peer would read directly. */
    private static void checkTraffic(Seat seat) {
        Traffic.check(seat);
        ProcessReadTest.exchange(seat, 1);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mine = arena.allocate(ValueLayout.JAVA_LONG, COUNT);
            MemorySegment all = arena.allocate(ValueLayout.JAVA_LONG, 2 * COUNT);
            for (int i = 0; i < COUNT; i++) {
                mine.setAtIndex(ValueLayout.JAVA_LONG, i, (long) seat.comm().rank() * COUNT + i);
            }
            seat.comm().allgather(CommBuffer.of(mine, DataType.INT64), CommBuffer.of(all, DataType.INT64));
            for (int i = 0; i < 2 * COUNT; i++) {
                assertEquals(i, all.getAtIndex(ValueLayout.JAVA_LONG, i));
            }
        }
    }
}
