/** Looks into a job: asks a running one for its status, and merges the records of a traced one. */
@NullMarked
package io.p2pcomm.internal.cli.inspect;

import org.jspecify.annotations.NullMarked;
