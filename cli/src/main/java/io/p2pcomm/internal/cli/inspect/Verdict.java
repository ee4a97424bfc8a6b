package io.p2pcomm.internal.cli.inspect;

import io.p2pcomm.internal.status.RankStatus;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.stream.IntStream;

/**
 * Follows who waits for whom, from the longest wait to the ranks that wait for nobody, or else round a cycle.
 *
 * @param culprits the ranks that it leads to
 */
record Verdict(String text, List<RankView> culprits) {
    private static final int HOPS_SHOWN = 3;

    static Verdict of(JobStatus job) {
        // A rank that waits for a peer in a thread says more than one that has only started a call.
        RankView first = job.ranks.stream()
                .filter(view -> view.call() != null)
                .max(Comparator.comparing((RankView view) -> view.state() == RankView.State.WAITING)
                        .thenComparing(view -> callOf(view).collective())
                        .thenComparingLong(view -> callOf(view).millis()))
                .orElse(null);
        if (first == null) {
            return withoutWaits(job);
        }
        List<RankView> path = pathToCulprit(job, first);
        return path.isEmpty() ? withoutCulprit(job, first) : along(job, path);
    }

    private static Verdict withoutWaits(JobStatus job) {
        for (RankView.State state : List.of(RankView.State.STOPPED, RankView.State.SILENT)) {
            BitSet ranks = job.where(view -> view.state() == state);
            if (!ranks.isEmpty()) {
                return new Verdict(
                        Wording.ranks(ranks) + " " + condition(job.ranks.get(ranks.nextSetBit(0)), ranks.cardinality()),
                        List.of());
            }
        }
        BitSet unfinished = job.where(view -> view.unawaited() != null);
        return new Verdict(
                unfinished.isEmpty()
                        ? "no rank is waiting for another"
                        : "no thread is waiting in the library, but async messages stand still on "
                                + Wording.ranks(unfinished),
                List.of());
    }

    /** The shortest, or none if every rank on the way is waiting too. */
    private static List<RankView> pathToCulprit(JobStatus job, RankView first) {
        Map<Integer, RankView> reachedFrom = new HashMap<>(Map.of(first.rank(), first));
        Deque<RankView> frontier = new ArrayDeque<>(List.of(first));
        while (!frontier.isEmpty()) {
            RankView waiter = frontier.remove();
            for (RankView awaited : job.awaitedBy(waiter)) {
                if (reachedFrom.putIfAbsent(awaited.rank(), waiter) != null) {
                    continue;
                }
                if (isCulprit(job, waiter, awaited)) {
                    List<RankView> path = new ArrayList<>(List.of(awaited));
                    while (path.getLast().rank() != first.rank()) {
                        path.add(Objects.requireNonNull(
                                reachedFrom.get(path.getLast().rank())));
                    }
                    return path.reversed();
                }
                frontier.add(awaited);
            }
        }
        return List.of();
    }

    private static boolean isCulprit(JobStatus job, RankView waiter, RankView awaited) {
        return awaited.state() == RankView.State.WAITING
                ? job.awaitedBy(awaited).isEmpty()
                : !areExchanging(waiter, awaited);
    }

    /** Those exchange data with each other, and neither is late. */
    private static boolean areExchanging(RankView one, RankView other) {
        RankStatus.OpenCall others = other.call();
        return (one.sharesCallWith(other) && callOf(one).collective())
                || (callOf(one).moving() && other.status() != null)
                || (others != null && others.moving() && others.waitsFor().get(one.rank()));
    }

    private static Verdict along(JobStatus job, List<RankView> path) {
        RankView last = path.getLast();
        List<RankView> culprits = job.awaitedBy(path.get(path.size() - 2)).stream()
                .filter(view -> view.condition().equals(last.condition()))
                .toList();
        List<RankView> between = IntStream.range(1, path.size() - 1)
                .filter(i -> !areExchanging(path.get(i - 1), path.get(i)))
                .mapToObj(path::get)
                .toList();
        StringBuilder text = new StringBuilder(opening(job, path.getFirst(), "waited"));
        for (RankView view : between.subList(0, Math.min(between.size(), HOPS_SHOWN - 1))) {
            text.append(" for rank " + view.rank() + ", which " + view.condition() + ", waiting");
        }
        text.append(between.size() >= HOPS_SHOWN ? " through " + (between.size() - HOPS_SHOWN + 1) + " more" : "");
        text.append(
                " for " + Wording.ranks(job.where(culprits::contains)) + ", which " + condition(last, culprits.size()));
        if (last.state() == RankView.State.WAITING) {
            text.append(": " + callOf(last).progress());
        }
        return new Verdict(text.toString(), culprits);
    }

    private static Verdict withoutCulprit(JobStatus job, RankView first) {
        List<RankView> walk = new ArrayList<>();
        RankView next = first;
        while (next != null && !walk.contains(next)) {
            RankView waiter = next;
            walk.add(waiter);
            next = job.awaitedBy(waiter).stream()
                    .filter(view -> !areExchanging(waiter, view))
                    .findFirst()
                    .orElse(null);
        }
        if (next == null) {
            RankView last = walk.getLast();
            return new Verdict(
                    opening(job, last, "spent") + ", where no rank is missing: "
                            + callOf(last).progress(),
                    List.of());
        }
        List<RankView> cycle = walk.subList(walk.indexOf(next), walk.size());
        // From its lowest rank, so that it reads the same whichever began to wait first.
        Collections.rotate(cycle, -cycle.indexOf(Collections.min(cycle, Comparator.comparingInt(RankView::rank))));
        if (!cycle.stream().allMatch(RankView::standsStill)) {
            return withoutWaits(job);
        }
        StringJoiner hops = new StringJoiner("; ");
        for (int i = 0; i < Math.min(cycle.size(), HOPS_SHOWN); i++) {
            RankView view = cycle.get(i);
            hops.add("rank " + view.rank() + " in " + RankView.title(callOf(view)) + " for rank "
                    + cycle.get((i + 1) % cycle.size()).rank());
        }
        String who = Wording.ranks(job.where(cycle::contains));
        String time = Wording.millis(
                cycle.stream().mapToLong(view -> callOf(view).millis()).min().orElseThrow());
        return new Verdict(
                "deadlock: " + who + (cycle.size() == 1 ? " has" : " have") + " waited " + time + " in a cycle: " + hops
                        + (cycle.size() > HOPS_SHOWN ? "; and so on" : ""),
                cycle);
    }

    private static String opening(JobStatus job, RankView first, String verb) {
        RankStatus.OpenCall call = callOf(first);
        BitSet peers = job.where(view -> view.sharesCallWith(first)
                && (call.collective() || callOf(view).waitsFor().equals(call.waitsFor())));
        return Wording.ranks(peers) + (peers.cardinality() == 1 ? " has " : " have ") + verb + " "
                + Wording.millis(call.millis()) + " in " + RankView.title(call);
    }

    private static String condition(RankView view, int ranks) {
        return ranks == 1
                ? view.condition()
                : view.condition()
                        .replaceFirst("^is", "are")
                        .replaceFirst("^does not answer: it is(.*)its", "do not answer: they are$1their");
    }

    private static RankStatus.OpenCall callOf(RankView view) {
        return Objects.requireNonNull(view.call());
    }
}
