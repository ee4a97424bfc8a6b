/** Collectives that a caller's stream runs by itself, held in step with peers and the engine by flags. */
@NullMarked
package io.p2pcomm.internal.engine.stream;

import org.jspecify.annotations.NullMarked;
