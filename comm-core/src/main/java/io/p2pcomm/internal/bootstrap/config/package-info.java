/**
 * What a rank is told before it opens a socket: its settings, its launcher's variables, the secret, and the addresses
 * of its host and its peers.
 */
@NullMarked
package io.p2pcomm.internal.bootstrap.config;

import org.jspecify.annotations.NullMarked;
