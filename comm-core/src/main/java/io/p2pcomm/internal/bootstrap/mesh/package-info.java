/**
 * Connects a rank with every other once their addresses are known: dialing, accepting, the handshake that proves the
 * secret, and the exchanges that come before the first data frame.
 */
@NullMarked
package io.p2pcomm.internal.bootstrap.mesh;

import org.jspecify.annotations.NullMarked;
