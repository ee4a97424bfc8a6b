package io.p2pcomm.internal.engine.fault;

import io.p2pcomm.internal.engine.call.Members;

/** Sends notices about one group to its members, by their ranks in the group. */
public final class GroupChannel {
    private final long context;
    private final Members members;
    private final PeerLinks links;

    public GroupChannel(long context, Members members, PeerLinks links) {
        this.context = context;
        this.members = members;
        this.links = links;
    }

    /** The number that keeps the group's traffic apart from every other group's. */
    public long context() {
        return context;
    }

    public Members members() {
        return members;
    }

    public void tell(int rank, Notice notice) {
        if (rank != members.rank()) {
            links.tell(members.jobRank(rank), notice);
        }
    }

    public void tellAll(Notice notice) {
        for (int rank = 0; rank < members.size(); rank++) {
            tell(rank, notice);
        }
    }
}
