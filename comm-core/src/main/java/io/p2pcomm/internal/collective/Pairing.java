package io.p2pcomm.internal.collective;

/**
 * Brings a team down to a power of two. The first members pair off, and the even one of each pair stands for both, so
 * each corner of the hypercube stands for one or two consecutive members.
 *
 * <pre>
 * member  0 1  2 3  4  5
 * corner   0    1   2  3
 * </pre>
 */
record Pairing(int corners, int pairs) {
    static Pairing of(Team team) {
        int corners = Integer.highestOneBit(team.size());
        return new Pairing(corners, team.size() - corners);
    }

    /** Where the last step that combines the members from {@code first} up to {@code end} joins its two halves. */
    static int cut(int first, int end, int members) {
        int pairs = members - Integer.highestOneBit(members);
        int middle = (cornerOf(first, pairs) + cornerOf(end, pairs)) / 2;
        return end - first == 2 ? first + 1 : middle + Math.min(middle, pairs);
    }

    private static int cornerOf(int member, int pairs) {
        return member < 2 * pairs ? member / 2 : member - pairs;
    }

    boolean isPaired(int member) {
        return member < 2 * pairs;
    }

    boolean sitsOut(int member) {
        return isPaired(member) && member % 2 == 1;
    }

    int corner(int member) {
        return cornerOf(member, pairs);
    }

    /** The member at a corner; for the corner past the last, the team's size. */
    int member(int corner) {
        return corner + Math.min(corner, pairs);
    }
}
