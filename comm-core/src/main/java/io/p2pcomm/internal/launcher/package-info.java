/** What {@code p2pcomm launch} and its ranks say to each other, and what the launchers of several hosts say among themselves. */
package io.p2pcomm.internal.launcher;
