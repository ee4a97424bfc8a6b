/** The rank's lock, which thread makes progress, how threads wait, and what happens when something is thrown. */
@NullMarked
package io.p2pcomm.internal.engine.progress;

import org.jspecify.annotations.NullMarked;
