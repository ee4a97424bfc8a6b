package io.p2pcomm.internal.engine;

import io.p2pcomm.internal.engine.call.Failure;
import io.p2pcomm.internal.engine.fault.FailureDetector;
import io.p2pcomm.internal.engine.fault.Notice;
import io.p2pcomm.internal.engine.group.Rank;
import io.p2pcomm.internal.engine.progress.ProgressLoop;
import io.p2pcomm.internal.message.Messenger;
import io.p2pcomm.internal.message.PeerLink;
import io.p2pcomm.internal.os.Host;
import io.p2pcomm.internal.status.RankStatus;
import io.p2pcomm.internal.status.StatusFile;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Answers {@code p2pcomm status}: asks every peer what it is doing, over the job's own links, and tells peers that ask. It
 * has no thread, and needs the rank's lock. Trouble with its file ends the service, not the job.
 */
final class StatusService {
    private static final Logger LOG = LoggerFactory.getLogger(StatusService.class);

    private static final long SURVEY_NANOS = 1_200_000_000;
    private static final int MAX_FRAMES = 64;
    private static final int MAX_FATE_CHARS = 500;

    private final StatusFile.Identity self;
    private final Rank groups;
    private final FailureDetector detector;
    private final List<PeerLink> links;

    /** Null until the service has started, as the loop is built from the rank's parts. */
    private @Nullable ProgressLoop loop;

    private @Nullable StatusFile file;

    /** By rank, for the survey under way; null between surveys. */
    private @Nullable Map<Integer, byte[]> replies;

    /** When it began, which also tells its replies from those to an earlier one. */
    private long survey;

    private long callsEnded;
    private long idleSince = System.nanoTime();

    StatusService(StatusFile.Identity self, Rank groups, FailureDetector detector, List<PeerLink> links) {
        this.self = self;
        this.groups = groups;
        this.detector = detector;
        this.links = links;
    }

    /** Without a file, the rank still answers its peers. */
    void start(ProgressLoop driver, boolean withFile) {
        loop = driver;
        try {
            file = withFile ? StatusFile.create(self) : null;
        } catch (IOException e) {
            giveUp(e);
        }
    }

    void tick(long now) {
        noteActivity(now);
        try {
            if (file != null && replies == null && file.takeRequest()) {
                survey = now;
                replies = new HashMap<>(Map.of(self.rank(), describeSelf()));
                Notice question = Notice.of(Notice.Topic.STATUS_ASKED, 0, survey, "");
                detector.livePeers().stream().forEach(peer -> question.sendOver(links.get(peer)));
            }
            Map<Integer, byte[]> known = replies;
            if (file != null
                    && known != null
                    && (now - survey > SURVEY_NANOS
                            || detector.livePeers().stream().allMatch(known::containsKey))) {
                replies = null;
                file.answer(IntStream.range(0, self.size())
                        .mapToObj(rank -> new StatusFile.Reply(known.getOrDefault(rank, new byte[0]), fateOf(rank)))
                        .toList());
            }
        } catch (IOException e) {
            giveUp(e);
        }
    }

    void onAsked(int peer, Notice question) {
        new Notice(Notice.Topic.STATUS_TOLD, 0, question.tag(), 0, 0, describeSelf()).sendOver(links.get(peer));
    }

    void onTold(int peer, Notice reply) {
        if (replies != null && reply.tag() == survey) {
            replies.put(peer, reply.payload());
        }
    }

    private void noteActivity(long now) {
        long ended = groups.callsEnded();
        if (ended != callsEnded) {
            callsEnded = ended;
            idleSince = now;
        }
    }

    private String fateOf(int rank) {
        Failure fate = detector.fate(rank);
        return fate == null
                ? ""
                : fate.detail().substring(0, Math.min(fate.detail().length(), MAX_FATE_CHARS));
    }

    /** It changes nothing, so a heap too full for it costs the answer and not the job. */
    private byte[] describeSelf() {
        try {
            return status().encode(Messenger.MAX_NOTICE_BYTES);
        } catch (RuntimeException | OutOfMemoryError _) {
            return new byte[0];
        }
    }

    private RankStatus status() {
        long now = System.nanoTime();
        noteActivity(now);
        List<RankStatus.OpenCall> calls = new ArrayList<>();
        groups.all().forEach(group -> group.reportCalls(calls::add, now));
        calls.sort(Comparator.comparing(RankStatus.OpenCall::background)
                .thenComparing(call -> !call.collective())
                .thenComparingLong(call -> -call.millis()));
        Thread caller = Objects.requireNonNull(loop).lastCaller();
        return new RankStatus(
                Host.name(),
                ProcessHandle.current().pid(),
                loop.hasWaiters(),
                (now - idleSince) / 1_000_000,
                calls.subList(0, Math.min(calls.size(), RankStatus.MAX_CALLS)),
                caller.getName(),
                stackOf(caller));
    }

    /** Begins at the public call if the thread is in the engine, whose own frames would tell a user nothing. */
    private static List<String> stackOf(Thread thread) {
        List<StackTraceElement> frames = List.of(thread.getStackTrace());
        int first = 0;
        for (int i = 0; i < frames.size(); i++) {
            String type = frames.get(i).getClassName();
            if (type.equals(ProgressLoop.class.getName()) || type.equals(Communicator.class.getName())) {
                first = i + 1;
            }
        }
        return frames.subList(first, frames.size()).stream()
                .limit(MAX_FRAMES)
                .map(frame -> frame.getClassName() + "." + frame.getMethodName() + "("
                        + Objects.requireNonNullElse(frame.getFileName(), "unknown source")
                        + (frame.getLineNumber() < 0 ? "" : ":" + frame.getLineNumber()) + ")")
                .toList();
    }

    private void giveUp(IOException cause) {
        LOG.debug("rank {} cannot be asked for its status: {}", self.rank(), cause.toString());
        close();
    }

    void close() {
        try (StatusFile _ = file) {
            file = null;
        } catch (IOException _) {
            // It is in memory, so nothing is lost.
        }
    }
}
