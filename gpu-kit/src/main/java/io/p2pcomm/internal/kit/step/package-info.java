/** What the kit does: one class for each step, which lists its parts. */
@NullMarked
package io.p2pcomm.internal.kit.step;

import org.jspecify.annotations.NullMarked;
