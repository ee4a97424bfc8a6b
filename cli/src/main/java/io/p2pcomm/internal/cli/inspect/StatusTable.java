package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.status.RankStatus;
import io.p2pcomm.internal.text.Text;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A job's status for people. Ranks in one state share a line, and it never has more than 24. */
public final class StatusTable {
    private static final int MAX_LINES = 24;
    private static final int MAX_STATES = 8;
    private static final int MAX_STACKS = 2;

    private StatusTable() {}

    public static List<String> lines(JobStatus job) {
        Verdict verdict = Verdict.of(job);
        long hosts = job.ranks.stream()
                .map(RankView::status)
                .filter(Objects::nonNull)
                .map(RankStatus::host)
                .distinct()
                .count();
        List<String> lines = new ArrayList<>();
        lines.add("job " + Long.toHexString(job.jobId) + ": " + job.ranks.size()
                + (job.ranks.size() == 1 ? " rank" : " ranks") + (hosts > 1 ? " on " + hosts + " hosts" : ""));
        addStates(job, verdict, lines);
        List<RankView> culprits = verdict.culprits().stream()
                .filter(view -> view.status() != null)
                .limit(MAX_STACKS)
                .toList();
        int room = MAX_LINES - 1 - lines.size();
        culprits.forEach(view -> addStack(view, room / culprits.size(), lines));
        lines.add(verdict.text());
        return lines.stream().map(Text::printable).toList();
    }

    private static void addStates(JobStatus job, Verdict verdict, List<String> lines) {
        Map<String, List<RankView>> byState = job.ranks.stream()
                .collect(Collectors.groupingBy(StatusTable::state, LinkedHashMap::new, Collectors.toList()));
        List<List<RankView>> shown = byState.values().stream()
                .sorted(Comparator.comparing(views -> Collections.disjoint(views, verdict.culprits())))
                .limit(MAX_STATES)
                .sorted(Comparator.comparingInt(views -> views.getFirst().rank()))
                .toList();
        List<String> names = shown.stream()
                .map(views -> Wording.ranks(job.where(views::contains)))
                .toList();
        int width = names.stream().mapToInt(String::length).max().orElseThrow();
        for (int i = 0; i < shown.size(); i++) {
            lines.add("  " + names.get(i) + " ".repeat(width - names.get(i).length() + 2) + describe(shown.get(i)));
        }
        int others = job.ranks.size() - shown.stream().mapToInt(List::size).sum();
        if (others > 0) {
            lines.add("  and " + others + " more in other states, which --json lists");
        }
    }

    /** All that a line says but the time and whom it waits for, which a collective's ranks know only roughly alike. */
    private static String state(RankView view) {
        RankStatus.OpenCall call = shownCall(view);
        return view.state() + " " + view.fate()
                + (call == null
                        ? ""
                        : " " + call.group() + " " + call.title() + (call.collective() ? "" : " " + call.waitsFor()));
    }

    private static RankStatus.@Nullable OpenCall shownCall(RankView view) {
        return view.call() != null ? view.call() : view.unawaited();
    }

    private static String describe(List<RankView> views) {
        RankView first = views.getFirst();
        long idle = 0;
        long waited = 0;
        BitSet awaited = new BitSet();
        for (RankView view : views) {
            RankStatus status = view.status();
            RankStatus.OpenCall call = shownCall(view);
            idle = Math.max(idle, status == null ? 0 : status.idleMillis());
            if (call != null) {
                waited = Math.max(waited, call.millis());
                awaited.or(call.waitsFor());
            }
        }
        RankStatus.OpenCall call = shownCall(first);
        String inCall = call == null
                ? ""
                : RankView.title(call) + " for " + Wording.millis(waited) + ", "
                        + (awaited.isEmpty() ? call.progress() : "waiting for " + Wording.ranks(awaited));
        String besides = call == null ? "" : "; has started " + inCall;
        return switch (first.state()) {
            case WAITING -> "in " + inCall;
            case RUNNING -> "running" + besides;
            case OUTSIDE -> "outside the library; the last call ended " + Wording.millis(idle) + " ago" + besides;
            case STOPPED -> "stopped" + (views.size() == 1 ? " (process " + first.pid() + ")" : "");
            case SILENT -> "no answer";
            case UNASKED -> "on another host: ask there";
            case INSIDE, GONE -> first.condition().substring("is ".length());
        };
    }

    private static void addStack(RankView view, int room, List<String> lines) {
        RankStatus status = Objects.requireNonNull(view.status());
        lines.add("rank " + view.rank() + " is process " + view.pid() + " on " + status.host() + ", and its thread \""
                + status.thread() + (status.stack().isEmpty() ? "\" has ended" : "\" is"));
        List<String> frames = status.stack().stream()
                .filter(frame -> !frame.matches("io\\.p2pcomm\\.internal\\.(api|engine)\\..*"))
                .toList();
        boolean cut = frames.size() >= room;
        frames.subList(0, cut ? room - 2 : frames.size()).forEach(frame -> lines.add("    at " + frame));
        if (cut) {
            lines.add("    ... --json has more");
        }
    }
}
