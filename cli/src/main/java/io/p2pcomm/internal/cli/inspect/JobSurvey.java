package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.status.StatusFile;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Has one of a job's ranks on this host ask all the others. If it is slow to answer, more are asked. */
public final class JobSurvey {
    private static final long POLL_MILLIS = 10;
    private static final long SECOND_TRY_MILLIS = 400;
    private static final long PATIENCE_MILLIS = 1900;
    private static final int MAX_ASKED = 4;

    private final List<LocalRank> local;
    private final Deque<LocalRank> unasked = new ArrayDeque<>();

    /** With the serial number of each one's last answer from before. */
    private final Map<LocalRank, Long> asked = new LinkedHashMap<>();

    private List<StatusFile.Reply> replies = List.of();

    private JobSurvey(List<LocalRank> local) {
        this.local = local;
        local.stream().filter(rank -> !rank.stopped()).forEach(unasked::add);
    }

    /** Asks all jobs at the same time, and returns within two seconds. */
    public static List<JobStatus> ask(List<LocalRank> ranks) throws InterruptedException {
        List<JobSurvey> surveys = ranks.stream()
                .sorted(Comparator.comparingInt(rank -> rank.owner().rank()))
                .collect(Collectors.groupingBy(rank -> rank.owner().jobId(), LinkedHashMap::new, Collectors.toList()))
                .values()
                .stream()
                .map(JobSurvey::new)
                .toList();
        long start = System.nanoTime();
        List<JobSurvey> open = new ArrayList<>(surveys);
        for (long millis = 0;
                !open.isEmpty() && millis < PATIENCE_MILLIS;
                millis = (System.nanoTime() - start) / 1_000_000) {
            int wanted = millis < SECOND_TRY_MILLIS ? 1 : MAX_ASKED;
            open.removeIf(survey -> survey.advance(wanted));
            Thread.sleep(POLL_MILLIS);
        }
        return surveys.stream()
                .map(survey -> JobStatus.of(survey.local, survey.replies))
                .toList();
    }

    /** Returns whether there is no more to wait for. */
    private boolean advance(int wanted) {
        while (asked.size() < wanted && !unasked.isEmpty()) {
            LocalRank rank = unasked.remove();
            try (StatusFile file = StatusFile.open(rank.link())) {
                asked.put(rank, file.ask());
            } catch (IOException _) {
                // It has ended meanwhile, and the next is asked.
            }
        }
        asked.entrySet().removeIf(question -> !collect(question.getKey(), question.getValue()));
        return !replies.isEmpty() || (asked.isEmpty() && unasked.isEmpty());
    }

    /** Returns whether the rank is still worth waiting for. */
    private boolean collect(LocalRank rank, long serial) {
        try (StatusFile file = StatusFile.open(rank.link())) {
            List<StatusFile.Reply> answer = file.answerAfter(serial);
            // A rank that the job has given up sees nothing of it any more.
            boolean outcast = rank.owner().rank() < answer.size()
                    && !answer.get(rank.owner().rank()).fate().isEmpty();
            if (outcast && !unasked.isEmpty()) {
                return false;
            }
            replies = replies.isEmpty() ? answer : replies;
            return true;
        } catch (IOException _) {
            return false;
        }
    }
}
