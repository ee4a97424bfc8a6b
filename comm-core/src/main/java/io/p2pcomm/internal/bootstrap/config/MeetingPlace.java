package io.p2pcomm.internal.bootstrap.config;

import java.util.Optional;

/**
 * The address at which a job's ranks meet.
 *
 * @param endpoint port 0 leaves the port to be derived from the job's name
 * @param firstChoice a port to try before the derived ones
 * @param hostedHere whether this process hosts the rendezvous, where that is not simply rank 0's task
 * @param loopbackIsOpen whether ranks on other hosts may come although this rank was given a loopback address
 */
public record MeetingPlace(
        Endpoint endpoint,
        Optional<Integer> firstChoice,
        JobName launchersJobName,
        Optional<Boolean> hostedHere,
        boolean loopbackIsOpen) {
    /**
     * What tells a job from its launcher's other jobs.
     *
     * @param unique whether no other job can have it; one that is made of a port or a default value may come again
     */
    public record JobName(String text, boolean unique) {
        static final JobName NONE = new JobName("", false);
    }

    /** An address that the user gave, of which no launcher says more. */
    public static MeetingPlace at(Endpoint endpoint) {
        return new MeetingPlace(endpoint, Optional.empty(), JobName.NONE, Optional.empty(), false);
    }
}
