/** What a caller asked for, as data: the call, its ranks, its signature, and why it failed. */
@NullMarked
package io.p2pcomm.internal.engine.call;

import org.jspecify.annotations.NullMarked;
