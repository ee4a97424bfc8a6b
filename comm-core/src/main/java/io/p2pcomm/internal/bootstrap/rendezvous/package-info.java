/**
 * How ranks that have no peer list learn each other's addresses: the server that collects them, its client, and the
 * ways to find that server.
 */
@NullMarked
package io.p2pcomm.internal.bootstrap.rendezvous;

import org.jspecify.annotations.NullMarked;
