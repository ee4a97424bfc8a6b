/**
 * Sends and receives messages of any size over links, eagerly or by rendezvous. {@code Messenger} is the way in.
 * Nothing here blocks on a peer, and the thread that calls must hold the rank's lock.
 */
@NullMarked
package io.p2pcomm.internal.message;

import org.jspecify.annotations.NullMarked;
