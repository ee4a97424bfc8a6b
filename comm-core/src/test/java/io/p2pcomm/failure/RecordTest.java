package io.p2pcomm.failure;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.p2pcomm.Algorithm;
import io.p2pcomm.PeerFailedException;
import io.p2pcomm.ReduceOp;
import java.nio.file.Path;
import java.util.List;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.slf4j.LoggerFactory;

/** What a rank can tell of its recent operations. */
class RecordTest {
    @Test
    void theRecordIsShortShowsTheAlgorithmsStateAndIsLoggedOnFailure() {
        Logger logger = (Logger) LoggerFactory.getLogger("io.p2pcomm.internal.engine");
        ListAppender<ILoggingEvent> log = new ListAppender<>();
        log.start();
        logger.addAppender(log);
        logger.setLevel(Level.WARN);
        logger.setAdditive(false);
        try (Job job = Job.joined(Link.SHM.setup().forcing(Algorithm.ALLGATHER_RING), 2)) {
            job.run(seat -> {
                for (int i = 0; i < 100; i++) {
                    seat.comm().allreduce(1L, ReduceOp.MAX);
                }
            });
            Call<Void> stuck = job.rank(0).start(seat -> seat.comm().allgather(1L));
            job.rank(0).run(seat -> Job.await(() -> seat.comm().diagnostics().contains("#100")));

            String before = job.rank(0).ask(seat -> seat.comm().diagnostics()).get();
            assertTrue(before.startsWith("rank 0 of 2: working"), before);
            assertTrue(before.contains("#99 allreduce(1 INT64, MAX): done"), before);
            assertTrue(before.contains("ALLGATHER_RING, pass 1 of 1, round 1 of 1, exchanging with rank 1"), before);
            assertFalse(before.contains("#50 "), before);

            job.rank(1).run(seat -> seat.comm().abort());
            stuck.blames(1);
            String after = job.rank(0).ask(seat -> seat.comm().diagnostics()).get();
            assertEquals(before.replace("working", "rank 1 aborted: abort() was called"), after);
            assertEquals(
                    List.of(after),
                    log.list.stream().map(ILoggingEvent::getFormattedMessage).toList());
        } finally {
            logger.detachAppender(log);
            logger.setLevel(null);
            logger.setAdditive(true);
        }
    }

    /** In a JVM of its own, since a recorder that has been started stays. */
    @Test
    void operationsAreFlightRecorderEvents(@TempDir Path folder) {
        String file = folder.resolve("rank.jfr").toString();
        try (Job job = new Job(List.of(new ThreadRank(), ProcessRank.special(List.of(), "-Djava.io.tmpdir=" + folder)))
                .join(_ -> Link.SHM.setup())) {
            Call<List<String>> events = job.rank(1).ask(seat -> {
                try (Recording recording = new Recording()) {
                    recording.enable("io.p2pcomm.Operation");
                    recording.start();
                    seat.comm().allreduce(1L, ReduceOp.SUM);
                    seat.comm().send(1L, 0, 5);
                    seat.comm().barrierAsync();
                    seat.comm().send(1L, 0, 5);
                    assertThrows(PeerFailedException.class, seat.comm()::barrier);
                    recording.dump(Path.of(file));
                }
                var first = RecordingFile.readAllEvents(Path.of(file)).stream()
                        .filter(event -> event.getString("operation").equals("allreduce"))
                        .findFirst()
                        .orElseThrow();
                assertEquals(
                        List.of(1, 0L, 8L),
                        List.of(first.getInt("jobRank"), first.getLong("group"), first.getLong("bytes")));
                assertEquals("SHARED_SLOTS", first.getString("algorithm"));
                assertTrue(first.getDuration("waited")
                                .compareTo(first.getDuration().plusMillis(1))
                        <= 0);
                return RecordingFile.readAllEvents(Path.of(file)).stream()
                        .map(event -> event.getInt("rank") + " #" + event.getLong("sequence") + " "
                                + event.getString("call") + " " + event.getString("failure"))
                        .toList();
            });
            job.rank(0).run(seat -> {
                seat.comm().allreduce(1L, ReduceOp.SUM);
                seat.comm().recvLong(1, 5);
                seat.comm().recvLong(1, 5);
                seat.comm().abort();
            });

            assertTrue(
                    events.get()
                            .containsAll(List.of(
                                    "1 #0 allreduce(1 INT64, SUM) null",
                                    "1 #0 send(1 INT64) null",
                                    "1 #1 barrier rank 0 aborted: abort() was called")),
                    events.get()::toString);
        }
    }
}
