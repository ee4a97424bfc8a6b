/**
 * The frames that ranks exchange, the queue that keeps them in order, and the credit that bounds them.
 */
@NullMarked
package io.p2pcomm.internal.message.wire;

import org.jspecify.annotations.NullMarked;
