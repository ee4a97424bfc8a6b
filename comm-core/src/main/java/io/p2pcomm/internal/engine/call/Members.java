package io.p2pcomm.internal.engine.call;

import java.util.Arrays;
import java.util.BitSet;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The ranks of a group. "Rank" is a place in the group, "job rank" a place in the job that first joined. Immutable. */
public final class Members {
    private final int[] jobRanks;
    private final int[] ranks;
    private final int rank;

    /** The communicator whose numbers the caller knows these ranks by, if that is not this group's own. */
    private final @Nullable Members callers;

    public Members(int[] jobRanks, int jobSize, int ownJobRank) {
        this(jobRanks, jobSize, ownJobRank, null);
    }

    private Members(int[] jobRanks, int jobSize, int ownJobRank, @Nullable Members callers) {
        this.callers = callers;
        this.jobRanks = jobRanks.clone();
        this.ranks = new int[jobSize];
        Arrays.fill(ranks, -1);
        for (int i = 0; i < jobRanks.length; i++) {
            ranks[jobRanks[i]] = i;
        }
        this.rank = ranks[ownJobRank];
    }

    public int rank() {
        return rank;
    }

    /** This rank, as the job numbers it. */
    public int ownJobRank() {
        return jobRanks[rank];
    }

    public int size() {
        return jobRanks.length;
    }

    public int jobRank(int rank) {
        return jobRanks[rank];
    }

    /** Returns -1 for a job rank that is no member. */
    public int rankOf(int jobRank) {
        return ranks[jobRank];
    }

    /** The group of these of its ranks, in this order. */
    public Members select(int[] chosen) {
        return new Members(Arrays.stream(chosen).map(this::jobRank).toArray(), ranks.length, jobRanks[rank]);
    }

    /** Some of its ranks, which errors go on calling by their numbers here. */
    public Members subset(BitSet chosen) {
        return new Members(chosen.stream().map(this::jobRank).toArray(), ranks.length, jobRanks[rank], this);
    }

    /** The numbering that errors use. */
    public Members shown() {
        return callers == null ? this : callers;
    }

    public int shown(int member) {
        return shown().rankOf(jobRank(member));
    }

    public BitSet shown(BitSet members) {
        BitSet shown = new BitSet();
        members.stream().forEach(member -> shown.set(shown(member)));
        return shown;
    }

    public BitSet jobRanks(BitSet members) {
        BitSet inJob = new BitSet();
        members.stream().forEach(member -> inJob.set(jobRank(member)));
        return inJob;
    }

    /** All members as ranks of the job, or none if they are the whole job. */
    public BitSet partOfJob() {
        return size() == ranks.length ? new BitSet() : jobRanks(all());
    }

    public BitSet all() {
        BitSet all = new BitSet();
        all.set(0, size());
        return all;
    }

    public String name(int jobRank) {
        int member = rankOf(jobRank);
        if (member < 0) {
            return "rank " + jobRank + " of the job";
        }
        return "rank " + member + (member == jobRank ? "" : " (rank " + jobRank + " of the job)");
    }

    public static String list(BitSet ranks) {
        return (ranks.cardinality() == 1 ? "rank " : "ranks ")
                + ranks.stream().mapToObj(Integer::toString).collect(Collectors.joining(", "));
    }
}
