package io.p2pcomm.internal.bootstrap.config;

/** Slurm's compressed lists of nodes, such as {@code n[01-04,07],gpu[1-2]x[3-4]}. */
final class SlurmNodeList {
    private SlurmNodeList() {}

    /** Returns the first node, where Slurm puts rank 0. */
    static String first(String list) {
        String firstOfEachRange = list.replaceAll("\\[([0-9]+)[-,0-9]*]", "$1");
        return Endpoint.host(firstOfEachRange.split(",", 2)[0]);
    }
}
