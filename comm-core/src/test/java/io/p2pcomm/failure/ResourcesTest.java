package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.p2pcomm.CommBuffer;
import io.p2pcomm.CommException;
import io.p2pcomm.CommOptions.Transport;
import io.p2pcomm.Request;
import io.p2pcomm.internal.api.Internals;
import java.io.File;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** What a rank takes from its host, and gives back. */
class ResourcesTest {
    @ParameterizedTest
    @EnumSource
    void shutdownReturnsThreadsDescriptorsAndMappings(Link link) {
        for (boolean failed : new boolean[] {false, true}) {
            try (Job job = Job.joined(link.setup(), 3, 0)) {
                job.run(seat -> {
                    Traffic.check(seat);
                    seat.comm().split(0, 0).barrierAsync().toCompletableFuture().join();
                });
                Holdings during = job.rank(0).ask(_ -> Holdings.now()).get();
                assertFalse(during.threads().isEmpty());
                assertTrue(during.descriptors().size() > 2);
                assertEquals(link == Link.SHM, !during.mappings().isEmpty());
                if (failed) {
                    Call<Void> interrupted =
                            job.rank(0).start(seat -> new Traffic(seat.comm(), 0, true).send(1 << 18, 1));
                    job.rank(2).run(seat -> seat.comm().abort());
                    interrupted.blames(2);
                    job.run(Seat::shrink, 0, 1);
                }

                job.run(Seat::shutDown);

                Holdings after = job.rank(0).ask(_ -> Holdings.settled()).get();
                assertTrue(after.isNothing(), after::toString);
            }
        }
    }

    @Test
    void killingEveryRankLeavesNoFile(@TempDir Path temporary) {
        List<ProcessRank> ranks = Stream.generate(() -> ProcessRank.special(List.of(), "-Djava.io.tmpdir=" + temporary))
                .limit(2)
                .toList();
        try (Job job = new Job(ranks).join(_ -> Link.SHM.setup())) {
            job.run(Traffic::check);
            // Other programs use /dev/shm meanwhile, so this asks what the ranks have there, and not what is there.
            for (ProcessRank rank : ranks) {
                Holdings held = rank.ask(_ -> Holdings.now()).get();
                assertFalse(held.mappings().isEmpty());
                held.mappings().forEach(mapping -> assertTrue(mapping.endsWith("(deleted)"), mapping));
                held.descriptors().forEach(target -> assertFalse(target.startsWith("/dev/shm"), target));
            }

            ranks.forEach(ProcessRank::kill);

            assertEquals(List.of(), List.of(temporary.toFile().list()));
            assertEquals(List.of(), List.of(new File("/dev/shm").list((_, name) -> name.contains("p2pcomm"))));
        }
    }

    /** The rings that a rank would like take over 1 MiB, and its allocations in the test more still. */
    @ParameterizedTest
    @CsvSource({"200000, shm", "16000, tcp"})
    void withTooLittleSharedMemoryAJobRunsOnSmallerRingsAndThenOnTcp(long limitBytes, String expectedLink) {
        Setup auto = Link.SHM.setup().and(builder -> builder.transport(Transport.AUTO));
        try (Job job = Job.of(3, 1)) {
            withFileLimit(job.rank(1), limitBytes, () -> {
                job.join(_ -> auto).run(Traffic::check);

                List<String> links = job.rank(0)
                        .ask(seat -> Internals.paths(seat.comm()).peers().stream()
                                .map(Internals.PeerPath::link)
                                .toList())
                        .get();
                assertEquals(List.of(expectedLink, "shm"), links);
            });
        }
    }

    @Test
    void sharedMemoryThatWasAskedForAndCannotBeHadIsAnError() {
        try (Job job = Job.of(2, 1)) {
            withFileLimit(
                    job.rank(1),
                    16_000,
                    () -> List.of(job.startJoining(0, Link.SHM.setup()), job.startJoining(1, Link.SHM.setup()))
                            .forEach(call -> call.fails(CommException.class, "P2PCOMM_TRANSPORT=shm", "ulimit -f")));
        }
    }

    /** In all the sender has twice as much to send as the receiver has heap. */
    @ParameterizedTest
    @EnumSource(names = {"SHM", "TCP"})
    void aSenderThatOutrunsItsReceiverIsSlowed(Link link) throws InterruptedException {
        int messages = 8192;
        int bytes = 32 << 10;
        AtomicInteger sent = new AtomicInteger();
        try (Job job = Job.joined(link.setup(), 2, 1)) {
            Call<Void> sender = job.rank(0).start(seat -> {
                CommBuffer message = CommBuffer.of(new byte[bytes]);
                for (; sent.get() < messages; sent.incrementAndGet()) {
                    seat.comm().send(message, 1, 0);
                }
            });
            Thread.sleep(400);
            assertTrue((long) sent.get() * bytes <= 1 << 20, sent + " messages were taken");

            job.rank(1).run(seat -> {
                CommBuffer message = CommBuffer.of(new byte[bytes]);
                for (int i = 0; i < messages; i++) {
                    seat.comm().recv(message, 0, 0);
                }
            });
            sender.get();
        }
    }

    @Test
    void aReceiversMemoryStaysFlatHoweverManySendsAreStarted() {
        int batch = 40_000;
        try (Job job = Job.joined(Link.TCP.setup(), 2, 1)) {
            long[] heap = new long[2];
            for (int round = 0; round < heap.length; round++) {
                job.rank(0).run(seat -> {
                    CommBuffer message = CommBuffer.of(new byte[1024]);
                    seat.requests.addAll(
                            Stream.<Request<?>>generate(() -> seat.comm().sendAsync(message, 1, 0))
                                    .limit(batch)
                                    .toList());
                });
                job.run(seat -> seat.comm().barrier());
                heap[round] = job.rank(1)
                        .ask(_ -> {
                            System.gc();
                            return Runtime.getRuntime().totalMemory()
                                    - Runtime.getRuntime().freeMemory();
                        })
                        .get();
            }
            assertTrue(heap[1] - heap[0] < 1 << 20, "the heap grew from " + heap[0] + " to " + heap[1]);

            job.rank(1).run(seat -> {
                CommBuffer message = CommBuffer.of(new byte[1024]);
                Stream.generate(() -> seat.comm().recvAsync(message, 0, 0))
                        .limit(2L * batch)
                        .toList()
                        .forEach(Request::await);
            });
            job.rank(0).run(seat -> seat.requests.forEach(Request::await));
        }
    }

    private static void withFileLimit(Rank rank, long bytes, Runnable test) {
        rank.run(_ -> Posix.limitFileSize(bytes));
        try {
            test.run();
        } finally {
            rank.run(_ -> Posix.limitFileSize(Posix.UNLIMITED));
        }
    }
}
