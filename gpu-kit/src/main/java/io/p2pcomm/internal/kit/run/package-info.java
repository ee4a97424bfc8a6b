/** Runs steps and their processes, each under a deadline. */
@NullMarked
package io.p2pcomm.internal.kit.run;

import org.jspecify.annotations.NullMarked;
