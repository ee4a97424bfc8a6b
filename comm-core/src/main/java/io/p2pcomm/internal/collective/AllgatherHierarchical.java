package io.p2pcomm.internal.collective;

import io.p2pcomm.internal.schedule.ScheduleBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Each rank sends its share to the ranks of its own host and to one relay on every other host; then the relays pass on
 * what they got within their hosts. All ranks of a host take turns as relays, so there is no leader to queue at.
 *
 * <p>Cost on h hosts: 2α; each share crosses to each other host once, p(h-1)m bytes between hosts in all.
 */
final class AllgatherHierarchical {
    private AllgatherHierarchical() {}

    /** The team of {@code shares} has to be the whole group, so that its members are ranks. */
    static void add(ScheduleBuilder steps, Shares shares, Hosts hosts) {
        int me = shares.team().me();
        Team local = hosts.local();
        // Relays are dealt out by a rank's position in this list, which evens out the work between uneven hosts.
        List<Integer> hostByHost = new ArrayList<>();
        int myHostStart = 0;
        for (int host = 0; host < hosts.count(); host++) {
            if (host == hosts.myHost()) {
                myHostStart = hostByHost.size();
            }
            hostByHost.addAll(hosts.ranksOn(host));
        }

        for (int distance = 1; distance < hosts.count(); distance++) {
            List<Integer> there = hosts.ranksOn((hosts.myHost() + distance) % hosts.count());
            shares.send(steps, there.get((myHostStart + local.me()) % there.size()), me, 1);
        }
        for (int distance = 1; distance < local.size(); distance++) {
            int from = local.rank(local.me() - distance);
            shares.send(steps, local.rank(local.me() + distance), me, 1);
            shares.receive(steps, from, from, 1);
        }
        int[] remote = IntStream.range(myHostStart + local.size(), myHostStart + hostByHost.size())
                .map(position -> position % hostByHost.size())
                .toArray();
        for (int position : remote) {
            if (local.rank(position) == me) {
                shares.receive(steps, hostByHost.get(position), hostByHost.get(position), 1);
            }
        }
        shares.keepOwn(steps);
        steps.endRound();

        for (int position : remote) {
            int relay = local.rank(position);
            if (relay == me) {
                for (int distance = 1; distance < local.size(); distance++) {
                    shares.send(steps, local.rank(local.me() + distance), hostByHost.get(position), 1);
                }
            } else {
                shares.receive(steps, relay, hostByHost.get(position), 1);
            }
        }
        steps.endRound();
    }
}
