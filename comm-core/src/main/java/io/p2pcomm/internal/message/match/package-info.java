/**
 * Pairs receives with messages, keeps the messages that came early, and counts the credit that bounds them. It does no
 * I/O. The thread that calls must hold the rank's lock.
 */
@NullMarked
package io.p2pcomm.internal.message.match;

import org.jspecify.annotations.NullMarked;
