/** Puts a rank together, and is where callers' threads come in: only this package takes the rank's lock. */
@NullMarked
package io.p2pcomm.internal.engine;

import org.jspecify.annotations.NullMarked;
