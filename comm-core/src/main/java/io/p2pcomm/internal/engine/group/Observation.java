package io.p2pcomm.internal.engine.group;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;

/**
 * How a rank lets itself be looked into.
 *
 * @param jobId a random number that all ranks of the job have, and a grown job draws anew
 * @param warnAfter zero for never
 * @param servesStatus whether {@code p2pcomm status} can ask this rank; it answers its peers in any case
 */
public record Observation(long jobId, Duration warnAfter, Optional<Path> traceFolder, boolean servesStatus) {}
