/**
 * Joins one file from each rank into one output, in bounded memory.
 * Every step that can fail on one rank is followed by an agreement among all.
 */
@NullMarked
package io.p2pcomm.internal.cli.gather;

import org.jspecify.annotations.NullMarked;
