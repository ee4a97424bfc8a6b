/**
 * The frames that ranks exchange, and the queue that keeps them in order.
 */
@NullMarked
package io.p2pcomm.internal.message.wire;

import org.jspecify.annotations.NullMarked;
