package io.p2pcomm.internal.bootstrap.config;

import java.util.Optional;

/**
 * The address at which a job's ranks meet.
 *
 * @param endpoint port 0 leaves the port to be derived from the job's name
 * @param firstChoice a port to try before the derived ones
 * @param launchersJobName what tells this job from the launcher's other jobs, or nothing
 */
public record MeetingPlace(Endpoint endpoint, Optional<Integer> firstChoice, String launchersJobName) {}
