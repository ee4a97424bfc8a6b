package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.Place;
import io.p2pcomm.internal.schedule.ScheduleBuilder;

/**
 * The buffers of an allgather, and the steps that move runs of shares between members.
 *
 * @param own where this member's share is at the start, which may be its block of {@code all}
 */
record Shares(Team team, Place own, Blocks all) {
    /** For a member whose share is in its block already. */
    static Shares inPlace(Team team, Blocks all) {
        return new Shares(team, all.at(team.me()), all);
    }

    /** Puts this member's share in its block. Runs that include it can be sent from the next round on. */
    void keepOwn(ScheduleBuilder steps) {
        steps.copy(own, all.at(team.me()), all.count(team.me()));
    }

    /** Sends the shares of {@code length} members from {@code first}: one message, or two if the run wraps round. */
    void send(ScheduleBuilder steps, int to, int first, int length) {
        int start = team.wrap(first);
        int end = Math.min(start + length, team.size());
        boolean onlyOwn = start == team.me() && end == start + 1;
        steps.send(team.rank(to), onlyOwn ? own : all.at(start), all.count(start, end));
        if (end - start < length) {
            send(steps, to, 0, length - (end - start));
        }
    }

    /** The counterpart of {@link #send}. */
    void receive(ScheduleBuilder steps, int from, int first, int length) {
        int start = team.wrap(first);
        int end = Math.min(start + length, team.size());
        steps.receive(team.rank(from), all.at(start), all.count(start, end));
        if (end - start < length) {
            receive(steps, from, 0, length - (end - start));
        }
    }
}
